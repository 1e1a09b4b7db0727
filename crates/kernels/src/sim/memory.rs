//! The checks on simulated memory.

use std::ops::Range;

use crate::arch::Word;

/// Checks an access to global memory against the ranges that allow it.
pub(super) fn check_global(verb: &str, allowed: &[Range<u64>], address: u64, bytes: usize) {
    let bytes = bytes as u64;
    assert!(
        address.is_multiple_of(bytes),
        "misaligned global {verb} of {bytes} bytes at {address:#x}"
    );
    let inside = |range: &Range<u64>| range.contains(&address) && bytes <= range.end - address;
    assert!(
        allowed.iter().any(inside),
        "global {verb} of {bytes} bytes at {address:#x} is out of bounds {allowed:x?}"
    );
}

/// Who touched a byte, and after how many barriers.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Touch {
    /// Starts at 1, so zero means never.
    pub(super) epoch: u32,
    pub(super) thread: u32,
}

impl Touch {
    const NEVER: Self = Self {
        epoch: 0,
        thread: 0,
    };

    fn races(self, earlier: Self) -> bool {
        self.epoch == earlier.epoch && self.thread != earlier.thread
    }
}

/// One block's shared memory.
pub(super) struct Shared {
    bytes: Vec<u8>,
    written: Vec<Touch>,
    /// The first reader of an epoch. Threads run in turn, so a later writer
    /// differs from it whenever it differs from any reader.
    read: Vec<Touch>,
}

impl Shared {
    /// As on Hopper, so that a kernel which forgets the base fails here too.
    pub(super) const BASE: u32 = 1024;

    pub(super) fn new(bytes: u32) -> Self {
        let bytes = bytes as usize;
        Self {
            bytes: vec![0; bytes],
            written: vec![Touch::NEVER; bytes],
            read: vec![Touch::NEVER; bytes],
        }
    }

    fn range(&self, address: u32, bytes: usize) -> Range<usize> {
        let offset = address.wrapping_sub(Self::BASE) as usize;
        assert!(
            offset.is_multiple_of(bytes),
            "misaligned shared access of {bytes} bytes at {offset}"
        );
        assert!(
            offset + bytes <= self.bytes.len(),
            "shared access of {bytes} bytes at {offset} is out of bounds 0..{}",
            self.bytes.len()
        );
        offset..offset + bytes
    }

    pub(super) fn load(&mut self, by: Touch, address: u32, bytes: usize) -> Word {
        let range = self.range(address, bytes);
        for at in range.clone() {
            assert!(
                self.written[at] != Touch::NEVER,
                "nothing wrote shared byte {at}"
            );
            assert!(!by.races(self.written[at]), "race on shared byte {at}");
            if self.read[at].epoch != by.epoch {
                self.read[at] = by;
            }
        }
        let mut word = [0; 4];
        bytemuck::bytes_of_mut(&mut word)[..bytes].copy_from_slice(&self.bytes[range]);
        word
    }

    pub(super) fn store(&mut self, by: Touch, address: u32, bytes: usize, word: Word) {
        let range = self.range(address, bytes);
        for at in range.clone() {
            assert!(
                !by.races(self.written[at]) && !by.races(self.read[at]),
                "race on shared byte {at}"
            );
            self.written[at] = by;
        }
        self.bytes[range].copy_from_slice(&bytemuck::bytes_of(&word)[..bytes]);
    }
}
