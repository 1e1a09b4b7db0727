//! Copies to test and time, and a slow, plain way to know their results.

mod case;
pub mod cuda;
pub mod driver;
mod foreign;
pub mod generate;
mod inputs;
pub mod oracle;
pub mod programs;
mod run;

pub use case::{Case, Side};
pub use foreign::Foreign;
pub use inputs::{Held, Inputs};
pub use run::{Backend, check, check_by, check_on, check_with, noise};

/// Compiles and runs the README's samples.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;

/// And those of each page of the docs that has any.
macro_rules! pages {
    ($($page:ident),*) => {$(
        #[cfg(doctest)]
        #[doc = include_str!(concat!("../../docs/", stringify!($page), ".md"))]
        mod $page {}
    )*};
}
pages!(layouts, copies, operations, interop, kernels);
