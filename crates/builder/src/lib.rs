//! Compiles a Rust kernel crate to PTX with rustc's own NVPTX back end.
//!
//! It needs the `rust-src` component and nothing from NVIDIA.

mod sources;
mod split;

use std::ffi::OsString;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fmt, fs, io};

#[doc(hidden)]
pub use split::split_entries;

const TARGET: &str = "nvptx64-nvidia-cuda";
/// Lets a crate define kernels without naming an unstable feature itself.
const ENTRY_POINTS: &str = "-Zcrate-attr=feature(abi_ptx)";

/// Why a build failed.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The standard library's source is not installed.
    #[error(
        "kernels are compiled against the source of `core`, which is not at {0}; \
         install it with `rustup component add rust-src`"
    )]
    MissingRustSrc(PathBuf),
    /// The kernel crate did not compile. This holds what cargo printed.
    #[error("the kernel crate did not compile:\n{0}")]
    Compile(String),
    /// The target is older than the intrinsics allow.
    #[error("kernels need sm_75 or later, not sm_{0}")]
    OldTarget(u32),
    /// [`Builder::build`] was called outside a build script.
    #[error(
        "`Builder::build` is for build scripts, which have OUT_DIR set; elsewhere use `compile`"
    )]
    NoOutDir,
    /// A tool could not be run, or a file could not be read or written.
    #[error("{0}: {1}")]
    Io(PathBuf, #[source] io::Error),
}

// A build script's `main` prints its error with `Debug`.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

fn io_error(path: impl AsRef<Path>) -> impl FnOnce(io::Error) -> Error {
    move |error| Error::Io(path.as_ref().into(), error)
}

/// The settings of one kernel build.
///
/// ```no_run
/// // In build.rs:
/// restride_builder::Builder::new("kernels").sm(80).build("kernels.ptx")?;
/// // In the program: include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx"))
/// # Ok::<(), restride_builder::Error>(())
/// ```
#[derive(Clone, Debug, Hash)]
pub struct Builder {
    crate_dir: PathBuf,
    sm: u32,
    features: Vec<String>,
}

impl Builder {
    /// Builds the crate in `crate_dir` for sm_75 and later.
    pub fn new(crate_dir: impl Into<PathBuf>) -> Self {
        Self {
            crate_dir: crate_dir.into(),
            sm: 75,
            features: Vec::new(),
        }
    }

    /// Sets the oldest compute capability to run on, such as 80 for 8.0.
    #[must_use]
    pub fn sm(mut self, sm: u32) -> Self {
        self.sm = sm;
        self
    }

    /// Turns on a cargo feature of the kernel crate.
    #[must_use]
    pub fn feature(mut self, name: &str) -> Self {
        self.features.push(name.into());
        self
    }

    /// From a build script, writes the PTX to the file `name` in `OUT_DIR`, and
    /// has cargo run the script again when any of its sources change.
    pub fn build(&self, name: &str) -> Result<(), Error> {
        let out_dir = PathBuf::from(env::var_os("OUT_DIR").ok_or(Error::NoOutDir)?);
        let work_dir = out_dir.join(format!("{name}.build"));
        let ptx = self.compile(&work_dir)?;
        for source in sources::list(&self.work_dir(&work_dir)?.join(TARGET).join("release"))? {
            println!("cargo::rerun-if-changed={}", source.display());
        }
        fs::write(out_dir.join(name), ptx).map_err(io_error(out_dir.join(name)))
    }

    /// Compiles the crate, with build products under `work_dir`, and returns its PTX.
    pub fn compile(&self, work_dir: impl AsRef<Path>) -> Result<String, Error> {
        let work_dir = self.work_dir(work_dir.as_ref())?;
        // Cargo skips a fresh crate, so each crate and set of features keeps its own file.
        let settings = BuildHasherDefault::<DefaultHasher>::new().hash_one(self);
        let ptx = work_dir.join(format!("{settings:x}.ptx"));
        let mut emit = OsString::from("--emit=asm=");
        emit.push(&ptx);
        run(self
            .cargo("rustc", &work_dir)?
            .args(["--crate-type=staticlib", "--", ENTRY_POINTS])
            .arg(emit))?;
        fs::read_to_string(&ptx).map_err(io_error(&ptx))
    }

    /// Runs clippy on the crate as device code, with warnings denied.
    #[doc(hidden)]
    pub fn clippy(&self, work_dir: impl AsRef<Path>) -> Result<(), Error> {
        let work_dir = self.work_dir(work_dir.as_ref())?;
        run(self.cargo("clippy", &work_dir)?.args([
            "--",
            ENTRY_POINTS,
            "-Dwarnings",
            "-Aunused-features",
        ]))
        .map(drop)
    }

    fn work_dir(&self, parent: &Path) -> Result<PathBuf, Error> {
        std::path::absolute(parent.join(format!("sm_{}", self.sm))).map_err(io_error(parent))
    }

    fn cargo(&self, verb: &str, work_dir: &Path) -> Result<Command, Error> {
        check_rust_src()?;
        // The oldest ISA that has the target and all that restride's intrinsics use.
        let isa = match self.sm {
            ..75 => return Err(Error::OldTarget(self.sm)),
            75..=87 | 89 | 90 => "+ptx78",
            100 | 101 | 120 => "+ptx87",
            88 | 110 => "+ptx90",
            _ => "+ptx88",
        };
        let mut flags = format!("-Ctarget-cpu=sm_{}\x1f-Ctarget-feature={isa}", self.sm);
        // rustc sets no `target_feature` for the newer targets that only LLVM knows.
        for level in [80, 90].into_iter().filter(|&level| level <= self.sm) {
            flags += &format!("\x1f--cfg=restride_sm=\"{level}\"");
        }
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
        cargo
            .args([
                verb,
                "--lib",
                "--release",
                "--target",
                TARGET,
                "-Zbuild-std=core",
            ])
            .arg("--manifest-path")
            .arg(self.crate_dir.join("Cargo.toml"))
            .arg("--target-dir")
            .arg(work_dir)
            .arg(format!("--features={}", self.features.join(",")))
            // A folder shared with the outer build would wait for its lock for ever.
            .env("CARGO_BUILD_BUILD_DIR", work_dir)
            .env("RUSTC_BOOTSTRAP", "1")
            // This form wins over flags that were meant for the host.
            .env("CARGO_ENCODED_RUSTFLAGS", flags)
            .env_remove("RUSTC_WORKSPACE_WRAPPER")
            // No linker is involved, so everything must land in one module.
            .env("CARGO_PROFILE_RELEASE_LTO", "fat")
            .env("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "1")
            .env("CARGO_PROFILE_RELEASE_PANIC", "abort")
            .env("CARGO_PROFILE_RELEASE_DEBUG", "false");
        Ok(cargo)
    }
}

fn check_rust_src() -> Result<(), Error> {
    let rustc = env::var_os("RUSTC").unwrap_or("rustc".into());
    let sysroot = run(Command::new(rustc).arg("--print=sysroot"))?;
    let core = Path::new(sysroot.trim()).join("lib/rustlib/src/rust/library/core");
    if core.is_dir() {
        Ok(())
    } else {
        Err(Error::MissingRustSrc(core))
    }
}

/// Runs a tool and returns what it printed.
fn run(command: &mut Command) -> Result<String, Error> {
    let output = command.output().map_err(io_error(command.get_program()))?;
    if !output.status.success() {
        return Err(Error::Compile(
            String::from_utf8_lossy(&output.stderr).into(),
        ));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into())
}
