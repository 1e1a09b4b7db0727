//! The few vector operations that the kernels are written over.

#[cfg(target_arch = "x86_64")]
mod avx2_encode;
#[cfg(all(target_arch = "aarch64", target_endian = "little"))]
mod neon;
mod portable;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::sync::LazyLock;

use restride_layout::convert::Number;

/// The bytes in a lane. Zips stay within lanes.
pub(super) const LANE: usize = 16;
/// The bytes in the widest vector, and in a cache line.
pub(super) const CACHE_LINE: usize = 64;

/// A register of bytes. Every method needs the processor to support the type,
/// and its addresses to be valid. The defaults suit a vector of one lane that cannot stream.
pub(super) trait Vector: Copy {
    const BYTES: usize;
    /// The same instruction set at the width of one lane.
    type Lane: Vector;
    /// The same vector, as one that moves bytes about.
    type Picker: Picker;

    #[inline(always)]
    unsafe fn load(from: *const u8) -> Self {
        // SAFETY: the bytes at `from` are readable, and need no alignment.
        unsafe { from.cast::<Self>().read_unaligned() }
    }

    /// Loads each lane from its own address.
    #[inline(always)]
    unsafe fn load_lanes(from: impl Fn(usize) -> *const u8) -> Self {
        const { assert!(Self::BYTES == LANE) };
        // SAFETY: the one lane's bytes are readable.
        unsafe { Self::load(from(0)) }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut u8) {
        // SAFETY: the bytes at `to` are writable, and need no alignment.
        unsafe { to.cast::<Self>().write_unaligned(self) }
    }

    /// Stores each lane to its own address.
    #[inline(always)]
    unsafe fn store_lanes(self, to: impl Fn(usize) -> *mut u8) {
        const { assert!(Self::BYTES == LANE) };
        // SAFETY: the one lane's bytes are writable.
        unsafe { self.store(to(0)) }
    }

    /// Stores to an aligned address, past the caches.
    #[inline(always)]
    unsafe fn stream(self, to: *mut u8) {
        // SAFETY: the bytes at `to` are writable.
        unsafe { self.store(to) }
    }

    /// Whether it has the next two, as instructions.
    const CONVERTS_F16: bool = false;
    /// Rounds a vector of `f32` to `f16`, to nearest even.
    unsafe fn narrow_to_f16(_to: *mut u8, _from: *const u8) {}
    /// Fills a vector with the `f32` values of as many `f16`.
    unsafe fn widen_f16(_to: *mut u8, _from: *const u8) {}

    /// Whether it has the next two, which the compiler would not find by itself.
    const PACKS: bool = false;
    /// Fills a vector with numbers of one or two `bytes`, from as many `u32` that fit those.
    unsafe fn pack(_to: *mut u8, _from: *const u8, _bytes: u32) {}
    /// Fills a vector as [`Number::from_f32`] would, with integers of one or two bytes, `bf16` or 8-bit floats.
    unsafe fn encode(_to: *mut u8, _from: *const u8, _number: Number, _saturates: bool) {}

    /// Interleaves `UNIT`-byte elements: those of each lane's low half, and of its high half.
    unsafe fn zip<const UNIT: usize>(self, other: Self) -> [Self; 2];
    /// Asks for a cache line, in L1 if `near` and else in L2. The address may be anything.
    unsafe fn prefetch(_line: *const u8, _near: bool) {}
    /// Orders earlier streams before later stores.
    unsafe fn fence() {}
}

/// The offset of each vector in so many `bytes`.
#[inline(always)]
pub(super) fn vectors<V: Vector>(bytes: usize) -> impl Iterator<Item = usize> {
    (0..bytes / V::BYTES).map(|vector| vector * V::BYTES)
}

/// For each byte of a vector, its place in a window, or [`Mask::NONE`].
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(super) struct Mask(pub(super) [u8; CACHE_LINE]);

impl Mask {
    pub(super) const NONE: u8 = 0x80;
}

pub(super) trait Picker: Vector {
    /// The bytes that `mask` names in the windows at offsets `from`, and zeros elsewhere.
    /// `wanted` has a bit for each byte named. Only a vector whose halves pick apart uses
    /// the second window.
    ///
    /// A window has bytes that are no elements, which may be uninitialised or another
    /// thread's. Rust code must not read those, so a whole window is loaded in assembly.
    unsafe fn pick(src: *const u8, from: [isize; 2], mask: &Mask, wanted: u64) -> Self;

    /// [`Picker::pick`] where the second window, if it is used, follows the first.
    #[inline(always)]
    unsafe fn pick_joined(src: *const u8, from: isize, mask: &Mask, wanted: u64) -> Self {
        // SAFETY: the caller vouches for the windows.
        unsafe { Self::pick(src, [from, from + LANE as isize], mask, wanted) }
    }

    unsafe fn or(self, other: Self) -> Self;

    /// Stores the bytes that have a bit in `wanted`, and touches no others.
    #[inline(always)]
    unsafe fn store_some(self, to: *mut u8, wanted: u64) {
        let mut bytes = [0; CACHE_LINE];
        // SAFETY: no vector is wider than a line, and the caller vouches for the wanted bytes.
        unsafe {
            self.store(bytes.as_mut_ptr());
            for at in (0..Self::BYTES).filter(|at| wanted >> at & 1 == 1) {
                to.add(at).write(bytes[at]);
            }
        }
    }
}

/// What a planner must know of a [`Picker`].
#[derive(Clone, Copy)]
pub(super) struct Picking {
    /// The bytes in its vector.
    pub(super) width: usize,
    /// The bytes in a window, and in the part of the vector that picks from it.
    pub(super) window: usize,
    /// About the cycles of one pick.
    pub(super) cycles: f32,
    /// Whether [`Picker::store_some`] is one instruction.
    pub(super) masks_stores: bool,
}

fn is_amd() -> bool {
    #[cfg(target_arch = "x86_64")]
    return x86::is_amd();
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// Whether `memcpy` keeps its speed between addresses that are aligned differently.
/// On AMD's Zen 4 it loses two thirds.
pub(super) fn memcpy_takes_any_alignment() -> bool {
    !is_amd()
}

/// Whether the next tile's lines are best asked into L1. On AMD's Zen 5 that gains up to a
/// half where rows lie at round strides.
pub(super) fn prefetches_near() -> bool {
    is_amd()
}

/// Work that is compiled once for each instruction set.
pub(super) trait Vectorised {
    /// Must be inlined, so that it gets its caller's instruction set.
    unsafe fn run<V: Vector>(self);
}

/// An instruction set that this processor has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Isa(Level);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Level {
    Portable,
    #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
    Neon,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

impl Isa {
    /// Every one, the best last.
    pub fn all() -> Vec<Self> {
        let levels = [
            (Level::Portable, true),
            #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
            (Level::Neon, cfg!(target_feature = "neon")),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx2, x86::has_avx2()),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx512, x86::has_avx512()),
        ];
        levels
            .into_iter()
            .filter_map(|(level, found)| found.then_some(Self(level)))
            .collect()
    }

    #[inline]
    pub(crate) fn best() -> Self {
        static BEST: LazyLock<Isa> =
            LazyLock::new(|| Isa::all().pop().unwrap_or(Isa(Level::Portable)));
        *BEST
    }

    /// How it picks for destination runs of so many bytes.
    pub(super) fn picking(self, run: usize) -> Picking {
        let (width, window, cycles) = match (self.0, run) {
            (Level::Portable, _) => (LANE, LANE, 24.0),
            #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
            (Level::Neon, _) => (LANE, LANE, 1.2),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx2, ..32) => (LANE, LANE, 1.2),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx2, _) => (2 * LANE, LANE, 2.2),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx512, _) => (CACHE_LINE, CACHE_LINE, 2.0),
        };
        let masks_stores = width == CACHE_LINE;
        Picking {
            width,
            window,
            cycles,
            masks_stores,
        }
    }

    /// Whether one vector is a whole cache line.
    pub(super) fn fills_lines(self) -> bool {
        self.picking(CACHE_LINE).width == CACHE_LINE
    }

    /// Whether its streams pass the caches.
    pub(super) fn streams(self) -> bool {
        cfg!(target_arch = "x86_64") && self.0 != Level::Portable
    }

    /// # Safety
    /// That of the work.
    #[inline]
    pub(super) unsafe fn run(self, work: impl Vectorised) {
        // SAFETY: holding a level proves that the processor has it.
        unsafe {
            match self.0 {
                Level::Portable => work.run::<wide::u8x16>(),
                #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
                Level::Neon => work.run::<std::arch::aarch64::uint8x16_t>(),
                #[cfg(target_arch = "x86_64")]
                Level::Avx2 => x86::with_avx2(work),
                #[cfg(target_arch = "x86_64")]
                Level::Avx512 => x86::with_avx512(work),
            }
        }
    }
}
