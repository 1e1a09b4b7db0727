//! What `ptxas` makes of the copy kernels.

use std::path::Path;
use std::process::Command;

use rayon::prelude::*;
use restride::tuning::{Function, Kernel};

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// The SASS of a kernel's PTX for one target, on a GPU of another. It must need no local memory.
fn assemble(function: Function, target: i32, gpu: i32) -> String {
    let name = format!("{}-{}-{target}-{gpu}", function.kernel, function.batched);
    let ptx = Path::new(env!("CARGO_TARGET_TMPDIR"))
        .join(name)
        .with_extension("ptx");
    let (text, cubin) = (function.ptx(target).unwrap(), ptx.with_extension("cubin"));
    // A copy admits no kernel early, and has no load that may pass its own wait.
    assert!(!text.contains("launch_dependents") && !text.contains(".nc"));
    std::fs::write(&ptx, text).unwrap();
    let strictly = [
        "--warn-on-local-memory-usage",
        "--warn-on-spills",
        "--warning-as-error",
    ];
    output(
        Command::new("ptxas")
            .args(strictly)
            .arg(format!("-arch=sm_{gpu}"))
            .arg("-o")
            .args([&cubin, &ptx]),
    );
    output(Command::new("nvdisasm").arg("-c").arg(cubin))
}

#[test]
fn every_kernel_assembles_with_no_spills_or_illegal_fetches() {
    let cache = restride::Cache::Streaming;
    let functions = Kernel::all().flat_map(|kernel| {
        [false, true].map(|batched| Function {
            kernel,
            batched,
            cache,
        })
    });
    Vec::from_iter(functions.filter(|it| !it.batched || it.kernel.family.batches()))
        .into_par_iter()
        .for_each(|function| {
            for (target, gpu) in [(75, 75), (80, 80), (80, 90), (90, 90)] {
                // ptxas makes an illegal instruction of a fetch whose shared address has a uniform part.
                for fetch in assemble(function, target, gpu).split("LDGSTS").skip(1) {
                    let shared = fetch.split(']').next().unwrap();
                    assert!(gpu < 90 || !shared.contains("UR"), "{function:?}: {shared}");
                }
            }
        });
}
