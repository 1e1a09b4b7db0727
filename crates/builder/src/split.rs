//! Cuts a PTX module into one module for each kernel.

const ENTRY: &str = ".visible .entry ";

/// Returns each kernel's name with a module that holds that kernel alone.
///
/// The driver compiles a whole module when it is loaded, so small modules make
/// the first launch quick. Whatever precedes the first kernel goes into each
/// module, and kernels must call no function that follows it. Comments go.
///
/// ```
/// let ptx = ".version 7.4\n.visible .entry a(\n)\n{\n}\n.visible .entry b(\n)\n{\n}\n";
/// let modules = restride_builder::split_entries(ptx);
/// assert_eq!(modules[1], ("b".into(), ".version 7.4\n.visible .entry b(\n)\n{\n}\n".into()));
/// ```
pub fn split_entries(ptx: &str) -> Vec<(String, String)> {
    let code: String = ptx
        .lines()
        .map(|line| {
            line.split_once("//")
                .map_or(line, |(code, _)| code)
                .trim_end()
        })
        .filter(|line| !line.is_empty())
        .flat_map(|line| [line, "\n"])
        .collect();
    let mut parts = code.split(ENTRY);
    let header = parts.next().unwrap_or_default();
    parts
        .map(|part| {
            let name = part.split('(').next().unwrap_or_default();
            let body = part.split_inclusive("\n}\n").next().unwrap_or_default();
            (name.into(), format!("{header}{ENTRY}{body}"))
        })
        .collect()
}
