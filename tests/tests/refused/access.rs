use restride::{Array, Plan, Result, SharedArray, View, ViewMut};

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

fn main() {}
