use restride::{Array, Plan, Result, SharedArray, View, ViewMut};
use restride_test_kernels::{Pair, add_floats};

fn write_through_a_shared_view(mut view: View<u8>, src: &Array<u8>) -> Result<()> {
    view.copy_from(src)
}

fn write_a_shared_array(plan: &Plan, dst: &mut SharedArray<u8>, src: &Array<u8>) -> Result<()> {
    plan.run(dst, src)
}

fn broadcast_a_destination(view: ViewMut<u8>) {
    view.broadcast_to(&[2, 2]);
}

fn mix_element_types(dst: &mut Array<f32>, src: &Array<u32>) -> Result<()> {
    dst.copy_from(src)
}

fn index_at_another_rank(view: View<u8>) -> Result<u8> {
    Ok(view.to_fixed::<u8, 2>()?[[0]])
}

unsafe fn launch_with_other_types(scope: &restride::cuda::Scope, pair: Pair<f32, 2>) -> Result<()> {
    unsafe { scope.launch::<add_floats>("", restride::cuda::Grid::new(1, 1), (0.5f64, pair)) }
}

fn main() {}
