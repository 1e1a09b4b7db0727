//! What candle needs beyond the driver calls that are modelled. It makes handles of cuBLAS and
//! cuRAND with each device. The rest it only links, so those ignore their arguments and fail.

use super::answer;

entries! {
    fn cublasCreate_v2(state, handle: *mut usize) { answer(handle, state.new_handle()) }
    fn cublasSetStream_v2(_, _: usize, _: usize) { Ok(()) }
    fn cublasDestroy_v2(_, _: usize) { Ok(()) }
    fn curandCreateGenerator(state, handle: *mut usize, _: u32) { answer(handle, state.new_handle()) }
    fn curandSetStream(_, _: usize, _: usize) { Ok(()) }
    fn curandSetPseudoRandomGeneratorSeed(_, _: usize, _: u64) { Ok(()) }
    fn curandSetGeneratorOffset(_, _: usize, _: u64) { Ok(()) }
    fn curandDestroyGenerator(_, _: usize) { Ok(()) }
    fn cublasDgemmStridedBatched(state) { Err(state.fault("cublasDgemmStridedBatched is not modelled")) }
    fn cublasGemmStridedBatchedEx(state) { Err(state.fault("cublasGemmStridedBatchedEx is not modelled")) }
    fn cuLaunchKernel(state) { Err(state.fault("cuLaunchKernel is not modelled")) }
    fn cuModuleLoad(state) { Err(state.fault("cuModuleLoad is not modelled")) }
    fn cuModuleUnload(state) { Err(state.fault("cuModuleUnload is not modelled")) }
}
