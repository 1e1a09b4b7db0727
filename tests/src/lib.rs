//! Copies to test and time, and a slow, plain way to know their results.

mod case;
pub mod generate;
pub mod oracle;
mod run;

pub use case::{Case, Side};
pub use run::{Backend, check, check_by, noise};
