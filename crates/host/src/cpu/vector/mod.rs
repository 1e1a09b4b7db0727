//! The few vector operations that the kernels are written over.

mod portable;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::sync::LazyLock;

/// The bytes in a lane. Zips stay within lanes.
pub(super) const LANE: usize = 16;
/// The bytes in the widest vector, and in a cache line.
pub(super) const CACHE_LINE: usize = 64;

/// A register of bytes. Every method needs the processor to support the type,
/// and its addresses to be valid.
pub(super) trait Vector: Copy {
    const BYTES: usize;
    /// The same instruction set at the width of one lane.
    type Lane: Vector;
    /// The widest vector that can move any byte to any place.
    type Picker: Picker;

    unsafe fn load(from: *const u8) -> Self;
    /// Loads each lane from its own address.
    unsafe fn load_lanes(from: impl Fn(usize) -> *const u8) -> Self;
    unsafe fn store(self, to: *mut u8);
    /// Stores each lane to its own address.
    unsafe fn store_lanes(self, to: impl Fn(usize) -> *mut u8);
    /// Stores to an aligned address, past the caches.
    unsafe fn stream(self, to: *mut u8);
    /// Interleaves `UNIT`-byte elements: those of each lane's low half, and of its high half.
    unsafe fn zip<const UNIT: usize>(self, other: Self) -> [Self; 2];
    /// Asks for a cache line. The address may be anything.
    unsafe fn prefetch(_line: *const u8) {}
    /// Orders earlier streams before later stores.
    unsafe fn fence() {}
}

/// For each byte of a vector, its place in a window, or [`Mask::NONE`].
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(super) struct Mask(pub(super) [u8; CACHE_LINE]);

impl Mask {
    pub(super) const NONE: u8 = 0x80;
}

pub(super) trait Picker: Vector {
    /// The bytes of the window at `from` that `mask` names, and zeros elsewhere.
    /// Other threads may be writing the rest. `wanted` has a bit for each byte named.
    unsafe fn pick(from: *const u8, mask: &Mask, wanted: u64) -> Self;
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

/// Whether `memcpy` keeps its speed between addresses that are aligned differently.
/// On AMD's Zen 4 it loses two thirds.
pub(super) fn memcpy_takes_any_alignment() -> bool {
    #[cfg(target_arch = "x86_64")]
    return !x86::is_amd();
    #[cfg(not(target_arch = "x86_64"))]
    true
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
            #[cfg(target_arch = "x86_64")]
            (Level::Avx2, is_x86_feature_detected!("avx2")),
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

    /// The bytes of its picker, and about the cycles of one pick.
    pub(super) fn picker(self) -> (usize, f32) {
        match self.0 {
            Level::Portable => (LANE, 24.0),
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => (LANE, 1.2),
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => (CACHE_LINE, 2.0),
        }
    }

    /// Whether [`Picker::store_some`] is one instruction.
    pub(super) fn masks_stores(self) -> bool {
        self.picker().0 == CACHE_LINE
    }

    /// Whether its streams pass the caches.
    pub(super) fn streams(self) -> bool {
        self.0 != Level::Portable
    }

    /// # Safety
    /// That of the work.
    #[inline]
    pub(super) unsafe fn run(self, work: impl Vectorised) {
        // SAFETY: holding a level proves that the processor has it.
        unsafe {
            match self.0 {
                Level::Portable => work.run::<wide::u8x16>(),
                #[cfg(target_arch = "x86_64")]
                Level::Avx2 => x86::with_avx2(work),
                #[cfg(target_arch = "x86_64")]
                Level::Avx512 => x86::with_avx512(work),
            }
        }
    }
}
