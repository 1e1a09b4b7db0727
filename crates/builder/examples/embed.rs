//! Rebuilds the PTX that `restride` embeds. With `--clippy`, lints all device code instead.

use std::error::Error;
use std::fs;
use std::path::Path;

use restride_builder::{Builder, split_entries};

fn main() -> Result<(), Box<dyn Error>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let work_dir = root.join("target/ptx");
    let lints = std::env::args().any(|arg| arg == "--clippy");
    for other in [
        "tests/kernels",
        "benches/kernels",
        "examples/kernel/kernels",
    ] {
        if lints {
            Builder::new(root.join(other)).sm(80).clippy(&work_dir)?;
        }
    }
    for sm in [75, 80, 90] {
        let builder = Builder::new(root.join("crates/kernels"))
            .sm(sm)
            .feature("entries");
        if lints {
            builder.clippy(&work_dir)?;
            continue;
        }
        let modules = split_entries(&builder.compile(&work_dir)?);
        let folder = root.join(format!("crates/host/ptx/sm_{sm}"));
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fs::create_dir_all(&folder)?;
        for (name, ptx) in modules {
            fs::write(folder.join(name).with_extension("ptx"), ptx)?;
        }
    }
    Ok(())
}
