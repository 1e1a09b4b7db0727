use restride_kernels::{DeviceView, DeviceViewMut, GlobalPtr, GlobalPtrMut, hint};

fn a_store_hint_on_a_load(view: DeviceView<f32, 1>) -> f32 {
    view.load([0], hint::WT)
}

fn a_load_hint_on_a_store(view: DeviceViewMut<f32, 1>) {
    view.store([0], 0.0, hint::LU);
}

fn a_prefetch_size_on_a_store(view: DeviceViewMut<f32, 1>) {
    view.store([0], 0.0, hint::CS.prefetch_128());
}

fn illegal_combinations() {
    hint::CV.nc();
    hint::LU.nc();
    hint::CG.prefetch_64().prefetch_128();
}

fn nc_on_writable_memory(view: DeviceViewMut<f32, 1>, pointer: GlobalPtrMut<f32>) {
    view.load([0], hint::NC);
    unsafe { pointer.load(hint::CS.nc()) };
}

fn the_wrong_number_of_indices(view: DeviceView<f32, 2>) -> f32 {
    view.load([0], hint::CA)
}

fn a_store_through_a_shared_view(view: DeviceView<f32, 1>) {
    view.store([0], 0.0, hint::CS);
}

fn a_hint_on_local_or_shared_memory(local: f32) {
    unsafe { GlobalPtr::load(&raw const local, hint::CS) };
    unsafe { restride_kernels::arch::load_shared::<4>(0, hint::CS) };
}

fn main() {}
