//! The files that a kernel build read.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::{Error, io_error};

/// The sources in cargo's dependency lists under `products`, which cover path
/// dependencies too, and the manifests above them.
pub(crate) fn list(products: &Path) -> Result<BTreeSet<PathBuf>, Error> {
    let mut sources = BTreeSet::new();
    for entry in fs::read_dir(products).map_err(io_error(products))? {
        let path = entry.map_err(io_error(products))?.path();
        if path.extension().is_some_and(|extension| extension == "d") {
            sources.extend(parse(&fs::read_to_string(&path).map_err(io_error(&path))?));
        }
    }
    let folders = sources.iter().flat_map(|source| source.ancestors().skip(1));
    let manifests =
        folders.flat_map(|folder| ["Cargo.toml", "Cargo.lock"].map(|name| folder.join(name)));
    let manifests: Vec<_> = manifests.filter(|manifest| manifest.is_file()).collect();
    sources.extend(manifests);
    Ok(sources)
}

/// The prerequisites of a make rule, in which a backslash escapes a space.
fn parse(rule: &str) -> Vec<PathBuf> {
    let prerequisites = rule
        .split_once(": ")
        .unwrap_or_default()
        .1
        .replace("\\ ", "\0");
    let names = prerequisites.split_whitespace();
    names.map(|name| name.replace('\0', " ").into()).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn paths_may_have_spaces() {
        let sources = super::parse("/out/k.a: /my\\ work/lib.rs /b.rs\n");
        assert_eq!(
            sources,
            ["/my work/lib.rs", "/b.rs"].map(std::path::Path::new)
        );
    }
}
