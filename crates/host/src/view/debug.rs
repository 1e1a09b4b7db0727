//! How views and arrays print.

use std::fmt;

use half::{bf16, f16};
use num_complex::Complex;

use super::{Side, View, ViewMut};
use crate::memory::Access;
use crate::{DType, Element};

/// Entries shown at each end of a long axis.
const ENDS: usize = 3;
/// Elements shown in all, which bounds the output at high rank.
const MOST: usize = 256;

/// Prints the type, layout and memory, then the values if the host can read them.
pub(crate) fn describe(name: &str, side: Side, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let raw = side.raw;
    write!(f, "{name}<{}> {} in {}", raw.dtype, raw.layout, raw.memory)?;
    if raw.memory.is_host_accessible() && !raw.layout.is_empty() {
        f.write_str(if f.alternate() { ":\n" } else { ": " })?;
        values(side, &mut Vec::new(), &mut { MOST }, f)?;
    }
    Ok(())
}

fn values(
    side: Side,
    index: &mut Vec<usize>,
    left: &mut usize,
    f: &mut fmt::Formatter<'_>,
) -> fmt::Result {
    let Some(&extent) = side.raw.layout.shape().get(index.len()) else {
        *left -= 1;
        return match side.element(index, Access::Read) {
            Ok(element) => {
                // SAFETY: an initialised element in host memory that nothing writes.
                let bytes = unsafe { std::slice::from_raw_parts(element, side.raw.dtype.size()) };
                value(side.raw.dtype, bytes, f)
            }
            Err(error) => write!(f, "<{error}>"),
        };
    };
    f.write_str("[")?;
    let mut at = 0;
    while at < extent {
        match at {
            0 => {}
            // `{:#?}` gives each row a line.
            _ if f.alternate() && index.len() + 1 < side.raw.layout.rank() => {
                write!(f, ",\n{:1$}", "", index.len() + 1)?
            }
            _ => f.write_str(", ")?,
        }
        if *left == 0 || (at == ENDS && extent > 2 * ENDS + 1) {
            f.write_str("...")?;
            at = if *left == 0 { extent } else { extent - ENDS };
            continue;
        }
        index.push(at);
        values(side, index, left, f)?;
        index.pop();
        at += 1;
    }
    f.write_str("]")
}

fn value(dtype: DType, bytes: &[u8], f: &mut fmt::Formatter<'_>) -> fmt::Result {
    macro_rules! try_types {
        ($($type:ty),*) => {$(
            if dtype == DType::of::<$type>() {
                return fmt::Display::fmt(&bytemuck::pod_read_unaligned::<$type>(bytes), f);
            }
        )*};
    }
    try_types!(
        i8,
        i16,
        i32,
        i64,
        u8,
        u16,
        u32,
        u64,
        f16,
        bf16,
        crate::F8E4M3,
        crate::F8E5M2,
        f32,
        f64,
        Complex<f32>,
        Complex<f64>
    );
    match dtype {
        DType::BOOL => write!(f, "{}", bytes[0] != 0),
        _ => write!(f, "{bytes:02x?}"),
    }
}

impl<T: Element> fmt::Debug for View<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        describe("View", self.side(), f)
    }
}

impl<T: Element> fmt::Debug for ViewMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        describe("ViewMut", self.side(), f)
    }
}
