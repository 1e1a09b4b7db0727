//! Compiles the test kernels for the oldest target and for one that has every hint.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "ptx")]
    for sm in [75, 80] {
        let builder = restride_builder::Builder::new("kernels").sm(sm);
        builder.build(&format!("sm_{sm}.ptx")).unwrap();
    }
}
