//! Compiles the kernels of the benchmark of hints.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "ptx")]
    restride_builder::Builder::new("kernels")
        .sm(80)
        .build("kernels.ptx")
        .unwrap();
}
