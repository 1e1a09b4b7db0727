//! CuPy's arrays, which are read by their attributes: its DLPack export is slow, and gets
//! negative strides wrong.

use pyo3::intern;
use pyo3::prelude::*;
use restride::Memory;
use restride::bindings::locate;

use super::found::{Found, Named, attribute, axes, imported, shape_and_type, within};
use crate::element::Element;
use crate::error::Result;

pub(crate) fn describe(array: &Bound<PyAny>) -> Result<Found> {
    let py = array.py();
    let data = array.getattr(intern!(py, "data"))?;
    let first: usize = data.getattr(intern!(py, "ptr"))?.extract()?;
    let shape = axes(&array.getattr(intern!(py, "shape"))?)?;
    let strides = axes(&array.getattr(intern!(py, "strides"))?)?;
    let element = Element::of(&array.getattr(intern!(py, "dtype"))?)?;
    let (memory, whole) = match locate(first as _) {
        Some(located) => (located.memory, located.allocation),
        // It is empty, or in the system's own memory, which some GPUs can address.
        None if shape.contains(&0) => (Memory::Device(data.getattr("device_id")?.extract()?), 0..0),
        None => (Memory::Managed, 0..0),
    };
    // Its pool divides what it has from the driver. Other blocks may be views of more.
    let block = data.getattr(intern!(py, "mem"))?;
    let start: usize = block.getattr(intern!(py, "ptr"))?.extract()?;
    let size: usize = block.getattr(intern!(py, "size"))?.extract()?;
    let mut found = Found::new(first, shape, strides, element, memory);
    found.allocation = Some(if size > 0 && block.get_type().name()? == "PooledMemory" {
        start..start + size
    } else {
        whole
    });
    Ok(found)
}

/// Its current stream on this GPU or its current one, if the program uses CuPy.
pub(crate) fn current_stream(py: Python, device: Option<u32>) -> PyResult<Option<Named>> {
    // This module is there only once its import has come far enough.
    if imported(intern!(py, "cupy.cuda.stream"))?.is_none() {
        return Ok(None);
    }
    let device = match device {
        Some(device) => device,
        None => attribute!(py, "cupy.cuda.runtime", "getDevice")?
            .call0()?
            .extract()?,
    };
    let stream = attribute!(py, "cupy.cuda.stream", "get_current_stream")?.call1((device,))?;
    Ok(Some((
        stream.getattr(intern!(py, "ptr"))?.extract()?,
        device,
    )))
}

/// A C-ordered array of the same shape, on the same GPU.
pub(crate) fn empty_like<'py>(
    array: &Bound<'py, PyAny>,
    dtype: Option<Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = array.py();
    let device = array.getattr(intern!(py, "device"))?;
    let (shape, dtype) = shape_and_type(array, dtype)?;
    let empty = attribute!(py, "cupy", "ndarray")?;
    within(&device, || empty.call1((shape, dtype)))
}
