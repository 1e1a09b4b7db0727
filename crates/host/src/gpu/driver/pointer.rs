//! What the driver knows about an address.

use std::ops::Range;

use super::api::{self, CUcontext};
use super::call::code;
use super::gpu::{Gpu, managed_is_shared};
use super::load;
use crate::{Error, Layout, Memory, Result};

/// The allocation around an address.
struct Found {
    memory: Memory,
    context: CUcontext,
    range: Range<usize>,
}

/// Where the driver says that an address lies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Located {
    /// The kind of memory, which is never [`Memory::Host`].
    pub memory: Memory,
    /// All that the driver allocated in one piece, which a framework may have divided.
    pub allocation: Range<usize>,
}

/// Asks the driver about an address. `None` is pageable memory. This never loads the driver.
///
/// ```
/// assert_eq!(restride::bindings::locate(&7), None);
/// ```
pub fn locate(address: *const u8) -> Option<Located> {
    let found = load::is_present().then(|| find(address as usize))?;
    let (memory, allocation) = (found.memory, found.range);
    (memory != Memory::Host).then_some(Located { memory, allocation })
}

/// Memory that the driver does not know is pageable, as is all before it has started.
fn find(address: usize) -> Found {
    let (mut kind, mut managed, mut ordinal) = (0u32, 0u32, 0u32);
    let (mut start, mut size) = (0usize, 0usize);
    let mut context = CUcontext(0);
    let mut questions = [
        api::CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
        api::CU_POINTER_ATTRIBUTE_IS_MANAGED,
        api::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        api::CU_POINTER_ATTRIBUTE_CONTEXT,
        api::CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
        api::CU_POINTER_ATTRIBUTE_RANGE_SIZE,
    ];
    let mut answers: [*mut std::ffi::c_void; 6] = [
        (&raw mut kind).cast(),
        (&raw mut managed).cast(),
        (&raw mut ordinal).cast(),
        (&raw mut context).cast(),
        (&raw mut start).cast(),
        (&raw mut size).cast(),
    ];
    // SAFETY: each answer has room for its attribute, and any address may be asked about.
    let status = unsafe {
        code!(cuPointerGetAttributes(
            6,
            questions.as_mut_ptr(),
            answers.as_mut_ptr(),
            address as u64
        ))
    };
    let memory = match kind {
        _ if status != 0 => Memory::Host,
        _ if managed != 0 => Memory::Managed,
        // Some systems give a GPU another address for pinned memory.
        api::CU_MEMORYTYPE_HOST if address.wrapping_sub(start) < size => Memory::Pinned,
        api::CU_MEMORYTYPE_DEVICE => Memory::Device(ordinal),
        _ => Memory::Host,
    };
    Found {
        memory,
        context,
        range: start..start.wrapping_add(size),
    }
}

/// The allocation at the first of some bytes, as host memory if the last is of another kind.
fn find_span(base: *const u8, span: Range<isize>) -> Found {
    let [start, end] = [span.start, span.end].map(|at| (base as usize).wrapping_add_signed(at));
    let mut found = find(start);
    // Mapped memory can run on from one address range into the next.
    if found.memory != Memory::Host && end > found.range.end {
        let mapped = matches!(found.memory, Memory::Device(_));
        if !mapped || find(end.wrapping_sub(1)).memory != found.memory {
            found.memory = Memory::Host;
        }
    }
    found
}

/// Fails if the memory belongs to a context other than the primary one of `device`.
fn check_context(found: &Found, device: u32) -> Result<()> {
    if found.context.0 == 0 || found.context == Gpu::get(device)?.context {
        Ok(())
    } else {
        Err(Error::ForeignContext(device))
    }
}

/// The GPU whose memory `address` points to.
#[cfg(feature = "cust")]
pub(crate) fn device_of(address: *const u8) -> Result<u32> {
    load::load()?;
    let found = find(address as usize);
    match found.memory {
        Memory::Device(device) => check_context(&found, device).map(|()| device),
        found => Err(Error::Mislabelled {
            expected: Memory::Device(0),
            found,
        }),
    }
}

/// Checks that the elements lie in the kind of memory that their label says.
/// Returns the label, which for host memory says whether it is truly pinned.
pub(crate) fn confirm(base: *const u8, layout: &Layout, label: Memory) -> Result<Memory> {
    if layout.is_empty() {
        return Ok(label);
    }
    if label.needs_gpu() {
        load::load()?;
    } else if !load::is_present() {
        return Ok(Memory::Host);
    }
    let found = find_span(base, layout.span());
    match (label, found.memory) {
        (Memory::Device(expected), Memory::Device(device)) if expected == device => {
            check_context(&found, device).map(|()| label)
        }
        (Memory::Host | Memory::Pinned, Memory::Host | Memory::Pinned) => Ok(found.memory),
        (Memory::Host | Memory::Pinned, Memory::Managed) if !managed_is_shared()? => {
            Ok(Memory::Managed)
        }
        // Either side can address managed memory.
        (_, Memory::Managed) => Ok(label),
        (expected, found) => Err(Error::Mislabelled { expected, found }),
    }
}
