//! Rebuilds the PTX that `restride` embeds. With `--clippy`, lints all device code instead.
//!
//! `embed 90 kernels.ptx` takes that target's PTX from a file that was built elsewhere.

use std::error::Error;
use std::fs;
use std::path::Path;

use restride_builder::{Builder, split_entries};

fn main() -> Result<(), Box<dyn Error>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let work_dir = root.join("target/ptx");
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let lints = match &arguments[..] {
        [] => false,
        [flag] if flag == "--clippy" => true,
        [sm, file] => return embed(&root, sm.parse()?, &fs::read_to_string(file)?),
        _ => return Err("usage: embed [--clippy | SM FILE]".into()),
    };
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
        embed(&root, sm, &builder.compile(&work_dir)?)?;
    }
    Ok(())
}

/// Replaces each of one target's modules. It writes none unless `ptx` has a kernel for each.
fn embed(root: &Path, sm: u32, ptx: &str) -> Result<(), Box<dyn Error>> {
    let folder = root.join(format!("crates/host/ptx/sm_{sm}"));
    let modules = split_entries(ptx);
    let paths = Vec::from_iter(
        modules
            .iter()
            .map(|(name, _)| folder.join(name).with_extension("ptx")),
    );
    for file in fs::read_dir(&folder).map_err(|error| format!("{}: {error}", folder.display()))? {
        let path = file?.path();
        if !paths.contains(&path) {
            return Err(format!("the PTX has no kernel for {}", path.display()).into());
        }
    }
    // rustc's tabs, and the signs before its registers and labels, are a fifth of the text.
    let tight = |ptx: String| {
        ptx.replace("\n\t", "\n")
            .replace(" \t", " ")
            .replace(", ", ",")
            .replace("%rd", "d")
            .replace("%r", "r")
            .replace("%p", "p")
            .replace("$L__BB", "L")
    };
    paths
        .iter()
        .zip(modules)
        .try_for_each(|(path, (_, ptx))| Ok(fs::write(path, tight(ptx))?))
}
