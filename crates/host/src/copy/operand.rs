//! What a copy accepts on either side.

use crate::view::Side;
use crate::{Array, Element, SharedArray, View, ViewMut};

/// What a copy can read: any view or array. Other crates' types come in through
/// [`View::of`].
pub trait Source: sealed::Sealed {
    /// The type of an element, or [`Dyn`](crate::Dyn).
    type Element: Element;
}

/// What a copy can write: a [`ViewMut`] or an [`Array`].
pub trait Destination: Source {}

pub(crate) mod sealed {
    #[expect(private_interfaces, reason = "other crates cannot name this trait")]
    pub trait Sealed {
        fn operand(&self) -> super::Side<'_>;
    }
}

macro_rules! sources {
    ($($type:ty),*) => {$(
        impl<T: Element> Source for $type {
            type Element = T;
        }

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

impl<T: Element> Destination for ViewMut<'_, T> {}
impl<T: Element> Destination for Array<T> {}
