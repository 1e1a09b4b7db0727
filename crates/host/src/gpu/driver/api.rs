//! The part of `cuda.h` that restride uses. `.ci/signatures.py` checks it against the header.
//!
//! Enums are integers, because newer drivers return values that older headers lack.

#![allow(non_camel_case_types, non_snake_case)]

use std::ffi::{CStr, c_char, c_void};

pub(super) type CUresult = u32;
pub(super) type CUdevice = i32;
pub(super) type CUdeviceptr = u64;
pub(super) type cuuint64_t = u64;
pub(super) type CUdevice_attribute = u32;
pub(super) type CUmemPool_attribute = u32;
pub(super) type CUpointer_attribute = u32;
pub(super) type CUstreamCaptureMode = u32;
pub(super) type CUstreamCaptureStatus = u32;
pub(super) type CUhostFn = unsafe extern "C" fn(*mut c_void);

pub(super) const CUDA_ERROR_OUT_OF_MEMORY: u32 = 2;
pub(super) const CUDA_ERROR_STUB_LIBRARY: u32 = 34;
pub(super) const CUDA_ERROR_NO_DEVICE: u32 = 100;
pub(super) const CUDA_ERROR_INVALID_DEVICE: u32 = 101;
pub(super) const CUDA_ERROR_NO_BINARY_FOR_GPU: u32 = 209;
pub(super) const CUDA_ERROR_UNSUPPORTED_PTX_VERSION: u32 = 222;
pub(super) const CUDA_ERROR_NOT_FOUND: u32 = 500;
pub(super) const CUDA_ERROR_NOT_READY: u32 = 600;
pub(super) const CUDA_ERROR_STREAM_CAPTURE_IMPLICIT: u32 = 906;
pub(super) const CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: u32 = 16;
pub(super) const CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: u32 = 38;
pub(super) const CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: u32 = 39;
pub(super) const CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: u32 = 81;
pub(super) const CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: u32 = 75;
pub(super) const CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: u32 = 76;
pub(super) const CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS: u32 = 89;
pub(super) const CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED: u32 = 115;
pub(super) const CU_EVENT_DISABLE_TIMING: u32 = 2;
pub(super) const CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION: u32 = 6;
pub(super) const CU_MEMHOSTALLOC_PORTABLE: u32 = 1;
pub(super) const CU_MEMORYTYPE_HOST: u32 = 1;
pub(super) const CU_MEMORYTYPE_DEVICE: u32 = 2;
pub(super) const CU_MEMPOOL_ATTR_RELEASE_THRESHOLD: u32 = 4;
pub(super) const CU_MEM_ALLOCATION_TYPE_PINNED: u32 = 1;
pub(super) const CU_MEM_ATTACH_GLOBAL: u32 = 1;
pub(super) const CU_MEM_LOCATION_TYPE_DEVICE: u32 = 1;
pub(super) const CU_POINTER_ATTRIBUTE_CONTEXT: u32 = 1;
pub(super) const CU_POINTER_ATTRIBUTE_MEMORY_TYPE: u32 = 2;
pub(super) const CU_POINTER_ATTRIBUTE_IS_MANAGED: u32 = 8;
pub(super) const CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: u32 = 9;
pub(super) const CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: u32 = 11;
pub(super) const CU_POINTER_ATTRIBUTE_RANGE_SIZE: u32 = 12;
pub(super) const CU_STREAM_CAPTURE_MODE_RELAXED: u32 = 2;
pub(super) const CU_STREAM_CAPTURE_STATUS_NONE: u32 = 0;
pub(super) const CU_STREAM_LEGACY: usize = 1;
pub(super) const CU_STREAM_PER_THREAD: usize = 2;
pub(super) const CU_STREAM_DEFAULT: u32 = 0;
pub(super) const CU_STREAM_NON_BLOCKING: u32 = 1;
pub(super) const CU_USER_OBJECT_NO_DESTRUCTOR_SYNC: u32 = 1;

macro_rules! handles {
    ($($name:ident),* $(,)?) => {$(
        /// An address that only the driver reads, and that any thread may pass to it.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[repr(transparent)]
        pub(crate) struct $name(pub(super) usize);
    )*};
}

handles!(
    CUcontext,
    CUevent,
    CUfunction,
    CUgraph,
    CUgraphNode,
    CUgreenCtx,
    CUmemoryPool,
    CUmodule,
    CUstream,
    CUuserObject,
);

#[repr(C)]
pub(super) struct CUmemPoolProps {
    pub(super) allocType: u32,
    pub(super) handleTypes: u32,
    pub(super) location: [u32; 2],
    pub(super) win32SecurityAttributes: [u64; 9],
}

#[repr(C)]
pub(super) struct CUlaunchAttribute {
    pub(super) id: u32,
    pub(super) value: [u64; 8],
}

#[repr(C)]
pub(super) struct CUlaunchConfig {
    pub(super) gridDimX: [u32; 3],
    pub(super) blockDimX: [u32; 3],
    pub(super) sharedMemBytes: u32,
    pub(super) hStream: CUstream,
    pub(super) attrs: *const CUlaunchAttribute,
    pub(super) numAttrs: u32,
}

macro_rules! table {
    ($($name:ident($($argument:ty),*);)*) => {
        /// The driver's functions. One that the driver is too old for is `None`.
        pub(super) struct Table {
            $(pub(super) $name: Option<unsafe extern "C" fn($($argument),*) -> CUresult>,)*
        }

        impl Table {
            /// # Safety
            /// `find` must return null or the driver's function of that name, valid for good.
            pub(super) unsafe fn new(find: impl Fn(&CStr) -> *const c_void) -> Self {
                Self {$($name: {
                    let name = concat!(stringify!($name), "\0").as_bytes();
                    let found = find(CStr::from_bytes_with_nul(name).expect("it ends in a zero"));
                    // SAFETY: null is `None`, and anything else has this signature.
                    unsafe {
                        std::mem::transmute::<
                            *const c_void,
                            Option<unsafe extern "C" fn($($argument),*) -> CUresult>,
                        >(found)
                    }
                },)*}
            }
        }
    };
}

table! {
    cuInit(u32);
    cuDriverGetVersion(*mut i32);
    cuGetErrorString(CUresult, *mut *const c_char);
    cuDeviceGet(*mut CUdevice, i32);
    cuDeviceGetCount(*mut i32);
    cuDeviceGetAttribute(*mut i32, CUdevice_attribute, CUdevice);
    cuDevicePrimaryCtxRetain(*mut CUcontext, CUdevice);
    cuCtxGetCurrent(*mut CUcontext);
    cuCtxGetDevice(*mut CUdevice);
    cuCtxPushCurrent_v2(CUcontext);
    cuCtxPopCurrent_v2(*mut CUcontext);
    cuThreadExchangeStreamCaptureMode(*mut CUstreamCaptureMode);

    cuStreamCreate(*mut CUstream, u32);
    cuStreamDestroy_v2(CUstream);
    cuStreamGetCtx(CUstream, *mut CUcontext);
    cuStreamGetGreenCtx(CUstream, *mut CUgreenCtx);
    cuStreamIsCapturing(CUstream, *mut CUstreamCaptureStatus);
    cuStreamGetCaptureInfo_v2(CUstream, *mut CUstreamCaptureStatus, *mut cuuint64_t, *mut CUgraph, *mut *const CUgraphNode, *mut usize);
    cuStreamSynchronize(CUstream);
    cuStreamWaitEvent(CUstream, CUevent, u32);
    cuEventCreate(*mut CUevent, u32);
    cuEventDestroy_v2(CUevent);
    cuEventRecord(CUevent, CUstream);
    cuEventQuery(CUevent);
    cuEventSynchronize(CUevent);

    cuMemPoolCreate(*mut CUmemoryPool, *const CUmemPoolProps);
    cuMemPoolSetAttribute(CUmemoryPool, CUmemPool_attribute, *mut c_void);
    cuMemAllocFromPoolAsync(*mut CUdeviceptr, usize, CUmemoryPool, CUstream);
    cuMemFreeAsync(CUdeviceptr, CUstream);
    cuMemAlloc_v2(*mut CUdeviceptr, usize);
    cuMemAllocManaged(*mut CUdeviceptr, usize, u32);
    cuMemFree_v2(CUdeviceptr);
    cuMemHostAlloc(*mut *mut c_void, usize, u32);
    cuMemFreeHost(*mut c_void);
    cuPointerGetAttributes(u32, *mut CUpointer_attribute, *mut *mut c_void, CUdeviceptr);

    cuMemsetD8Async(CUdeviceptr, u8, usize, CUstream);
    cuMemcpyAsync(CUdeviceptr, CUdeviceptr, usize, CUstream);
    cuMemcpyPeerAsync(CUdeviceptr, CUcontext, CUdeviceptr, CUcontext, usize, CUstream);
    cuModuleLoadData(*mut CUmodule, *const c_void);
    cuModuleGetFunction(*mut CUfunction, CUmodule, *const c_char);
    cuLaunchKernelEx(*const CUlaunchConfig, CUfunction, *mut *mut c_void, *mut *mut c_void);

    cuUserObjectCreate(*mut CUuserObject, *mut c_void, CUhostFn, u32, u32);
    cuUserObjectRelease(CUuserObject, u32);
    cuGraphRetainUserObject(CUgraph, CUuserObject, u32, u32);
}
