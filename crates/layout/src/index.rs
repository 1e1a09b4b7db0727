//! Entries of an index expression, and the macro that writes them.

use crate::Slice;
use crate::slice::saturate;

/// One entry of the list that [`Layout::slice`](crate::Layout::slice) takes.
/// [`s!`](crate::s) writes such lists.
///
/// ```
/// use restride_layout::{Index, Layout};
///
/// let last_column = Layout::c(&[2, 3], 1)?.slice(&[Index::Ellipsis, Index::At(-1)])?;
/// assert!(last_column.byte_offsets().eq([2, 5]));
/// # Ok::<(), restride_layout::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Index {
    /// Picks one position and drops the axis. A negative position counts from the end.
    At(isize),
    /// Keeps part of an axis.
    Slice(Slice),
    /// The same, with bounds that may lie past the axis. See [`Slice::clamped`].
    Clamped(Slice),
    /// Inserts an axis of extent 1.
    NewAxis,
    /// Keeps whole as many axes as the other entries leave over.
    Ellipsis,
}

impl From<Slice> for Index {
    #[inline]
    fn from(slice: Slice) -> Index {
        Index::Slice(slice)
    }
}

macro_rules! index_from {
    ($($int:ty),*) => {$(
        impl From<$int> for Index {
            #[inline]
            fn from(position: $int) -> Index {
                Index::At(saturate(position))
            }
        }
    )*};
}

index_from!(isize, usize, i32, u32, i64, u64);

/// Writes a NumPy index expression as a `&[Index; N]`.
///
/// | Entry | NumPy |
/// |---|---|
/// | `3`, `-1` | `3`, `-1` |
/// | `..`, `1..`, `1..-1` | `:`, `1:`, `1:-1` |
/// | `1..5;2`, `..;-1`, `5..1;-1` | `1:5:2`, `::-1`, `5:1:-1` |
/// | `1..=5`, `5..=1;-1` | `1:6`, `5:0:-1` |
/// | `NewAxis` | `None` |
/// | `...` | `...` |
///
/// Positions are `isize`, `usize` or `i32`, and steps are `isize`. A [`Slice`] or an [`Index`]
/// is an entry too. Unlike NumPy, a bound past its axis is an error; see [`Slice::clamped`].
///
/// ```
/// use restride_layout::{Layout, s};
///
/// let layout = Layout::c(&[6, 7, 8, 9], 4)?;
/// assert_eq!(layout.slice(s![1..5;2, ..;-1, 3, NewAxis, ...])?.shape(), [2, 7, 1, 9]);
/// # Ok::<(), restride_layout::Error>(())
/// ```
#[macro_export]
macro_rules! s {
    () => {
        &[$crate::Index::Ellipsis; 0]
    };
    ($($entries:tt)+) => {
        $crate::__index_list!([] $($entries)+)
    };
}

/// Moves one entry at a time into the brackets, since `...` cannot be matched as an expression.
#[doc(hidden)]
#[macro_export]
macro_rules! __index_list {
    ([$($done:expr,)*]) => {
        &[$($done),*]
    };
    ([$($done:tt)*] ... $(, $($rest:tt)*)?) => {
        $crate::__index_list!([$($done)* $crate::Index::Ellipsis,] $($($rest)*)?)
    };
    ([$($done:tt)*] NewAxis $(, $($rest:tt)*)?) => {
        $crate::__index_list!([$($done)* $crate::Index::NewAxis,] $($($rest)*)?)
    };
    ([$($done:tt)*] $range:expr; $step:expr $(, $($rest:tt)*)?) => {
        $crate::__index_list!([$($done)* {
            #[allow(clippy::reversed_empty_ranges)]
            let range = $range;
            $crate::Index::Slice($crate::SliceRange::with_step(range, $step))
        },] $($($rest)*)?)
    };
    ([$($done:tt)*] $entry:expr $(, $($rest:tt)*)?) => {
        $crate::__index_list!([$($done)* {
            #[allow(clippy::reversed_empty_ranges)]
            let entry = $entry;
            $crate::Index::from(entry)
        },] $($($rest)*)?)
    };
}
