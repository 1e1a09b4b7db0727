//! The kinds of memory that elements can lie in, and of claims on it.

use std::any::Any;
use std::fmt;

/// Where elements lie.
///
/// ```
/// use restride::Memory;
/// assert!(Memory::Pinned.is_host_accessible());
/// assert_eq!(Memory::Device(1).to_string(), "memory of GPU 1");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Memory {
    /// Ordinary, pageable host memory.
    Host,
    /// Page-locked host memory, which a GPU can address.
    Pinned,
    /// The memory of the GPU with this ordinal.
    Device(u32),
    /// CUDA managed memory, which migrates between host and GPU.
    Managed,
}

impl Memory {
    /// Whether host code may read and write it.
    pub fn is_host_accessible(self) -> bool {
        !matches!(self, Self::Device(_))
    }

    /// The GPU that it belongs to, if it is device memory.
    pub fn device(self) -> Option<u32> {
        match self {
            Self::Device(ordinal) => Some(ordinal),
            _ => None,
        }
    }

    /// Whether a copy that involves it runs on a GPU.
    pub(crate) fn needs_gpu(self) -> bool {
        matches!(self, Self::Device(_) | Self::Managed)
    }
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host => f.write_str("host memory"),
            Self::Pinned => f.write_str("pinned memory"),
            Self::Device(ordinal) => write!(f, "memory of GPU {ordinal}"),
            Self::Managed => f.write_str("managed memory"),
        }
    }
}

/// What an operation does to memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
}

/// Whatever frees the memory when it is dropped.
pub(crate) type Owner = Box<dyn Any + Send + Sync>;
