//! Rebuilds the PTX that `restride` embeds. With `--clippy`, lints the device code instead.

use std::error::Error;
use std::fs;
use std::path::Path;

use restride_builder::{Builder, split_entries};

fn main() -> Result<(), Box<dyn Error>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let work_dir = root.join("target/ptx");
    for sm in [75, 80] {
        let builder = Builder::new(root.join("crates/kernels"))
            .sm(sm)
            .feature("entries");
        if std::env::args().any(|arg| arg == "--clippy") {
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
