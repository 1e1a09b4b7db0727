//! An error that gives back what the call took.

use std::fmt;

use crate::Error;

/// The error of a call that takes an owner of elements, with that owner as it was.
///
/// It converts into an [`Error`], which drops the owner. For an error type of your
/// own that takes only that, write `.map_err(restride::Error::from)?`.
///
/// ```
/// let array = restride::Array::from_vec(vec![1, 2, 3], &[3])?;
/// let refused = array.reshape(&[2, 2]).unwrap_err();
/// println!("{}", refused.error());
/// assert_eq!(refused.into_inner().view().as_slice()?, [1, 2, 3]);
/// # Ok::<(), restride::Error>(())
/// ```
pub struct Refused<T>(Box<(T, Error)>);

impl<T> Refused<T> {
    /// Why the call failed.
    pub fn error(&self) -> &Error {
        &self.0.1
    }

    /// What the call was given.
    pub fn into_inner(self) -> T {
        self.0.0
    }

    pub(crate) fn map<U>(self, unwrap: impl FnOnce(T) -> U) -> Refused<U> {
        Refused::of(unwrap(self.0.0), self.0.1)
    }
}

/// An error that can be made of a call's receiver, whether it keeps that or not.
pub(crate) trait Refusal<T> {
    fn of(given: T, error: Error) -> Self;
}

impl<T> Refusal<T> for Refused<T> {
    #[cold]
    fn of(given: T, error: Error) -> Self {
        Self(Box::new((given, error)))
    }
}

impl<T> Refusal<T> for Error {
    #[inline]
    fn of(_: T, error: Error) -> Self {
        error
    }
}

/// `?`, for a call that was given this.
macro_rules! or_refuse {
    ($given:expr, $result:expr) => {
        match $result {
            Ok(value) => value,
            Err(error) => return Err($crate::refused::Refusal::of($given, error.into())),
        }
    };
}
pub(crate) use or_refuse;

impl<T> From<Refused<T>> for Error {
    fn from(refused: Refused<T>) -> Self {
        refused.0.1
    }
}

impl<T> fmt::Debug for Refused<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Refused").field(self.error()).finish()
    }
}

impl<T> fmt::Display for Refused<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error().fmt(f)
    }
}

impl<T> std::error::Error for Refused<T> {}
