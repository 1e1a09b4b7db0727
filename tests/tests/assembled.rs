//! What `ptxas` makes of the copy kernels.

use std::path::Path;
use std::process::Command;

use rayon::prelude::*;
use restride::tuning::{Function, Kernel, MatrixStores};
use restride_kernels::copy::params::Features;
use restride_layout::convert::{Conversion, Number};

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

/// Maps with each type on each side and each feature, and joins with each word.
fn some_maps_and_joins() -> impl Iterator<Item = Kernel> {
    let numbers = (0..18).filter(|code| !(9..12).contains(code)).map(Number);
    const RAGGED: u32 = Features::LINEAR | Features::RAGGED;
    let pairs = numbers.clone().zip(numbers.cycle().skip(7));
    let maps = pairs.enumerate().flat_map(|(at, (dst, src))| {
        let conversion = Conversion {
            rescales: at % 2 == 0,
            swapped: [at % 5 == 0; 2],
            ..Conversion::cast(dst, src)
        };
        let (stores, feature) = [
            (
                MatrixStores::Cells,
                Features::INDEXES_ROWS | (u32::from(at % 2 == 1) * RAGGED),
            ),
            (MatrixStores::Chunks, Features::FACTOR_PER_WORD),
            (
                MatrixStores::Words,
                Features::INDEXES_POSITIONS | Features::UNALIGNED_DST,
            ),
        ][at % 3];
        let [word, load] = conversion.bytes();
        let (features, packing) = (Features::converting(conversion), 16 / word.max(load));
        let features = features
            .with(Features::LOADS_CELLS, at % 3 != 0)
            .with(Features::RAGGED, at % 4 == 1);
        let slots = (16 / packing as u32).min(1 << (at % 3));
        let direct = Kernel::direct_map([word, load], packing, slots, 128 << (at % 3), features);
        let indices = [(at % 2 == 0).then_some(Number::I32), Some(Number::I64)];
        let map = Kernel::map(
            conversion.bytes(),
            if at % 4 == 0 {
                conversion.bytes()[0].max(4)
            } else {
                16
            },
            1 << (at / 2 % 3),
            stores,
            Features::converting(conversion)
                .with(feature, true)
                .with(Features::OWN_FACTORS, at % 4 == 2),
        );
        [map, direct.unwrap()].map(|it| it.with_inputs([src, Number::F32], indices))
    });
    let features = [0, Features::BANDS, Features::FILLS].map(Features);
    let columns = [(1, 1), (2, 16), (8, 16)].map(|(word, load)| {
        Kernel::columns(word, load).with_inputs([Number::U8; 2], [None, Some(Number::I64)])
    });
    let whole = [
        (Number::U8, Number::F32),
        (Number::F16, Number::E4M3),
        (Number::I16, Number::BF16),
    ]
    .map(|(dst, src)| {
        let (conversion, features) = (
            Conversion::cast(dst, src),
            RAGGED | Features::LOADS_CELLS | Features::REVERSED,
        );
        let [word, load] = conversion.bytes();
        Kernel::map(
            [word, load],
            16 / word.max(load) * word,
            4,
            MatrixStores::Cells,
            Features::converting(conversion).with(features, true),
        )
    });
    maps.chain(whole)
        .chain(columns)
        .chain((0..5).map(move |at| Kernel::join([1 << at, 16], 8 - at, features[at % 3])))
}

#[test]
fn every_kernel_assembles_with_no_spills_or_illegal_fetches() {
    let cache = restride::Cache::Streaming;
    let functions = Kernel::all()
        .chain(some_maps_and_joins())
        .flat_map(|kernel| {
            [false, true].map(|batched| Function {
                kernel,
                batched,
                cache,
            })
        });
    Vec::from_iter(functions.filter(|it| !it.batched || it.kernel.batches()))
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
