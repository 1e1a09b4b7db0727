//! The CPU back end between pages that fault, which shows reads that change no result.

#![cfg(unix)]

use restride::tuning::{Isa, Stores, copy_on_cpu};
use restride::{DType, View};
use restride_tests::{Backend, check_with, generate};

/// More than any case's source, and a multiple of any page size.
const ROOM: usize = 4 << 20;

#[test]
fn no_read_leaves_the_source() {
    // SAFETY: maps three new stretches, and opens the middle one.
    let room = unsafe {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        let middle = libc::mmap(
            std::ptr::null_mut(),
            3 * ROOM,
            libc::PROT_NONE,
            flags,
            -1,
            0,
        )
        .byte_add(ROOM);
        assert_eq!(
            libc::mprotect(middle, ROOM, libc::PROT_READ | libc::PROT_WRITE),
            0
        );
        std::slice::from_raw_parts_mut(middle.cast::<u8>(), ROOM)
    };
    let awkward = (0..600).map(|seed| generate::awkward(seed, 1 << 15));
    for case in awkward.chain((0..400).map(generate::pixels)) {
        let layout = case.layout(&case.src).unwrap();
        let span = layout.span();
        for (isa, start) in Isa::all()
            .into_iter()
            .flat_map(|isa| [(isa, 0), (isa, ROOM - span.len())])
        {
            check_with(&case, Backend::Cpu, |dst, src| {
                let lowest = src
                    .as_ptr()
                    .wrapping_offset(span.start - layout.byte_offset());
                // SAFETY: the span lies in the case's buffer of initialised bytes.
                room[start..][..span.len()]
                    .copy_from_slice(unsafe { std::slice::from_raw_parts(lowest, span.len()) });
                let moved = layout
                    .clone()
                    .with_byte_offset(layout.byte_offset() - span.start + start as isize);
                let src =
                    View::from_bytes(room, moved.unwrap(), DType::bytes(case.itemsize)).unwrap();
                copy_on_cpu(dst, &src, isa, Stores::Cached).unwrap();
                Some(format!("{isa:?}"))
            });
        }
    }
}
