//! What a copy accepts on either side.

use crate::view::Side;
use crate::{Array, Element, SharedArray, View, ViewMut};

/// What a copy can read: any view or array. Other crates' types come in through
/// [`View::of`].
pub trait Source<T: Element>: sealed::Sealed {}

/// What a copy can write: a [`ViewMut`] or an [`Array`].
pub trait Destination<T: Element>: Source<T> {}

pub(crate) mod sealed {
    #[expect(private_interfaces, reason = "other crates cannot name this trait")]
    pub trait Sealed {
        fn operand(&self) -> super::Side<'_>;
    }
}

macro_rules! sources {
    ($($type:ty),*) => {$(
        impl<T: Element> Source<T> for $type {}

        #[expect(private_interfaces, reason = "other crates cannot name this trait")]
        impl<T: Element> sealed::Sealed for $type {
            #[inline]
            fn operand(&self) -> Side<'_> {
                self.side()
            }
        }
    )*};
}
sources!(View<'_, T>, ViewMut<'_, T>, Array<T>, SharedArray<T>);

impl<T: Element> Destination<T> for ViewMut<'_, T> {}
impl<T: Element> Destination<T> for Array<T> {}
