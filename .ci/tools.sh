# Installs what the checks need beyond Rust, from conda-forge. Source it from bash.
tools="${RESTRIDE_TOOLS:-$HOME/.cache/restride}"

conda() {
  local prefix="$tools/$1"
  shift
  [ -e "$prefix/.complete" ] && return
  rm -rf "$prefix"
  micromamba create -y -q -p "$prefix" -c conda-forge "$@"
  touch "$prefix/.complete"
}

# The header, the link stub that `cust` needs, the assembler and the disassembler.
conda cuda-13.0 cuda-version=13.0 cuda-driver-dev cuda-cudart-dev cuda-nvcc-tools cuda-nvdisasm
cuda="$tools/cuda-13.0"
export PATH="$PATH:$cuda/bin"

# Kernels compile against the source of `core`.
rust_src="$(rustc --print sysroot)/lib/rustlib/src"
if [ ! -d "$rust_src/rust" ]; then
  conda rust-src-1.95.0 --no-deps rust-src=1.95.0
  ln -sfn "$tools/rust-src-1.95.0/lib/rustlib/src" "$rust_src"
fi

# The oldest frameworks that the wheel supports, and recent ones.
conda python-old python=3.10 pytorch-cpu=2.4 numpy=1.26 ml_dtypes pytest pip
conda python-new python=3.13 pytorch-cpu=2.14 pytest pip
