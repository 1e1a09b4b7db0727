//! What the hints compile to.

use std::collections::BTreeSet;
use std::process::Command;

use restride_builder::split_entries;
use restride_test_kernels::{Body, hinted};

pub(crate) const PTX: [(u32, &str); 2] = [
    (75, include_str!(concat!(env!("OUT_DIR"), "/sm_75.ptx"))),
    (80, include_str!(concat!(env!("OUT_DIR"), "/sm_80.ptx"))),
];

/// Each part of a kernel's name: its PTX, the target that it needs, and its SASS.
const PARTS: [(&str, &str, u32, &str); 22] = [
    ("ca", ".ca", 75, "STRONG.SM"),
    ("cg", ".cg", 75, "STRONG.GPU"),
    ("cs", ".cs", 75, "EF"),
    ("lu", ".lu", 75, "LU"),
    ("cv", ".cv", 75, "STRONG.SYS"),
    ("wb", ".wb", 75, "STRONG.SM"),
    ("wt", ".wt", 75, "STRONG.SYS"),
    ("nc", ".nc", 75, "CONSTANT"),
    ("normal", ".L1::evict_normal", 75, ""),
    ("unchanged", ".L1::evict_unchanged", 75, "EU"),
    ("first", ".L1::evict_first", 75, "EF"),
    ("last", ".L1::evict_last", 75, "EL"),
    ("none", ".L1::no_allocate", 75, "NA"),
    ("policy", ".L2::cache_hint", 80, ""),
    ("64B", ".L2::64B", 75, "LTC64B"),
    ("128B", ".L2::128B", 75, "LTC128B"),
    ("256B", ".L2::256B", 80, "LTC256B"),
    ("u8", ".u8", 75, "U8"),
    ("u16", ".u16", 75, "U16"),
    ("u32", ".b32", 75, ""),
    ("u64", ".v2.b32", 75, "64"),
    ("u128", ".v4.b32", 75, "128"),
];

/// The names of the kernels that move one word.
fn names() -> impl Iterator<Item = &'static str> {
    let pointers = |(name, body)| matches!(body, Body::Pointers(..)).then_some(name);
    hinted().into_iter().filter_map(pointers)
}

/// The PTX and SASS of each part of a name.
fn parts(name: &str, sm: u32) -> Vec<(&'static str, &'static str)> {
    let look_up = |part| PARTS.iter().find(|known| known.0 == part).unwrap();
    let known = name.split('_').skip(1).map(look_up);
    known
        .filter(|part| part.2 <= sm)
        .map(|part| (part.1, part.3))
        .collect()
}

fn instructions<'a>(code: &'a str, starts: &[&str]) -> Vec<&'a str> {
    let wanted = |word: &&str| starts.iter().any(|start| word.starts_with(start));
    code.split_whitespace().filter(wanted).collect()
}

#[test]
fn each_hint_is_just_its_instruction() {
    for (sm, ptx) in PTX {
        let modules = split_entries(ptx);
        for name in names() {
            let parts = parts(name, sm);
            let hinted: String = parts.iter().map(|part| part.0).collect();
            let plain = parts[parts.len() - 1].0;
            let (load, store) = if name.starts_with("ld") {
                (&*hinted, plain)
            } else {
                (plain, &*hinted)
            };
            let code = &modules.iter().find(|module| module.0 == name).unwrap().1;
            let mut found = instructions(code, &["ld.", "st."]);
            found.retain(|instruction| !instruction.starts_with("ld.param"));
            let expected = [format!("ld.global{load}"), format!("st.global{store}")];
            assert_eq!(found, expected, "{name} for sm_{sm}");
        }
    }
}

#[test]
fn every_policy_and_prefetch_is_emitted() {
    for ((_, ptx), expected) in PTX.into_iter().zip([2, 16 + 4]) {
        let modules = split_entries(ptx);
        let code = &modules
            .iter()
            .find(|module| module.0 == "policies")
            .unwrap()
            .1;
        let found = BTreeSet::from_iter(instructions(code, &["createpolicy", "prefetch"]));
        assert_eq!(found.len(), expected, "{found:?}");
    }
}

#[test]
fn targets_that_rustc_does_not_know_keep_their_features() {
    let kernels = concat!(env!("CARGO_MANIFEST_DIR"), "/../benches/kernels");
    for sm in [88, 103, 110, 121] {
        let builder = restride_builder::Builder::new(kernels).sm(sm);
        let ptx = builder.compile(env!("CARGO_TARGET_TMPDIR")).unwrap();
        assert!(
            ptx.contains(&format!(".target sm_{sm}")) && ptx.contains("createpolicy"),
            "sm_{sm}"
        );
    }
}

fn run(command: &mut Command) -> String {
    let output = command
        .output()
        .expect("ptxas and nvdisasm must be on the path");
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_hardware_gets_each_hint() {
    let assemble = |ptx: &str, sm: u32| {
        let (source, binary) = (
            format!("{}/hints.ptx", env!("CARGO_TARGET_TMPDIR")),
            format!("{}/hints.cubin", env!("CARGO_TARGET_TMPDIR")),
        );
        std::fs::write(&source, ptx).unwrap();
        let strict = ["--warn-on-local-memory-usage", "--warning-as-error"];
        run(Command::new("ptxas").args(strict).args([
            &format!("-arch=sm_{sm}"),
            &source,
            "-o",
            &binary,
        ]));
        binary
    };
    assemble(PTX[0].1, 75);
    let sass = run(Command::new("nvdisasm").args(["-c", &assemble(PTX[1].1, 90)]));
    // A fetch whose shared address has a uniform part is an illegal instruction.
    let fetches = Vec::from_iter(sass.lines().filter(|line| line.contains("LDGSTS")));
    let legal = |line: &&str| {
        line.split("desc")
            .next()
            .is_some_and(|to| !to.contains("UR"))
    };
    assert!(
        !fetches.is_empty() && fetches.iter().all(legal),
        "{fetches:?}"
    );
    for name in names() {
        let code = sass.split_once(&format!("\n.text.{name}:")).unwrap().1;
        let code = code.split("EXIT").next().unwrap();
        let kind = if name.starts_with("ld") { "LDG" } else { "STG" };
        let [instruction] = instructions(code, &[kind])[..] else {
            panic!("{name} has other than one {kind}:{code}");
        };
        let mut expected: BTreeSet<_> = parts(name, 90)
            .iter()
            .flat_map(|part| part.1.split('.'))
            .collect();
        // The non-coherent path has no scope.
        let unscoped = expected.contains("CONSTANT");
        expected.retain(|flag| {
            !(flag.is_empty() || unscoped && ["STRONG", "SM", "GPU"].contains(flag))
        });
        assert_eq!(
            BTreeSet::from_iter(instruction.split('.').skip(2)),
            expected,
            "{name}"
        );
        // A policy rides in the access's descriptor, as these bits.
        let bits = if kind == "LDG" { "0x140" } else { "0x120" };
        assert_eq!(
            code.contains(&format!(", {bits} ")),
            name.contains("policy"),
            "{name}"
        );
    }
}
