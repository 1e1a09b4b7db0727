fn main() -> Result<(), restride_builder::Error> {
    restride_builder::Builder::new("kernels")
        .sm(80)
        .build("kernels.ptx")
}
