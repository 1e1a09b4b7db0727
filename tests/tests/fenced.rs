//! Sources between pages that fault, which show reads that change no result.

#![cfg(unix)]

use rand::{Rng as _, RngExt, SeedableRng};
use restride::tuning::{Isa, MatrixRecipe, Method, Stores, Trial, copy_on_cpu};
use restride::{Array, DType, Layout, Memory, Place, View};
use restride_tests::{Backend, check_with, generate};

/// More than any case's source, and a multiple of any page size.
const ROOM: usize = 4 << 20;

/// Maps stretches of [`ROOM`] bytes, with one that faults on each side of each.
fn rooms<const COUNT: usize>() -> [&'static mut [u8]; COUNT] {
    let (bytes, flags) = (
        (2 * COUNT + 1) * ROOM,
        libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
    );
    // SAFETY: maps new stretches, and opens every second one.
    unsafe {
        let all = libc::mmap(std::ptr::null_mut(), bytes, libc::PROT_NONE, flags, -1, 0);
        std::array::from_fn(|at| {
            let room = all.byte_add((2 * at + 1) * ROOM);
            assert_eq!(
                libc::mprotect(room, ROOM, libc::PROT_READ | libc::PROT_WRITE),
                0
            );
            std::slice::from_raw_parts_mut(room.cast(), ROOM)
        })
    }
}

#[test]
fn no_read_leaves_the_source() {
    let [room] = rooms();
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

/// A cache that grows by mapping pages has rows like these.
#[test]
fn no_simulated_matrix_reads_a_page_between_rows() {
    let (mut rooms, mut ran) = (rooms::<3>(), 0);
    for seed in 0..300 {
        let rng = &mut generate::Rng::seed_from_u64(seed);
        let (count, step) = (rng.random_range(2..200), [1, -1][seed as usize % 2]);
        let start = [0, ROOM - count][seed as usize / 2 % 2];
        let mut expected = Vec::new();
        for room in &mut rooms {
            let row = &mut room[start..][..count];
            rng.fill_bytes(row);
            expected.extend((0..count).map(|at| row[if step < 0 { count - 1 - at } else { at }]));
        }
        let layout = Layout::strided(&[3, count], &[2 * ROOM as isize, step], 1).unwrap();
        let first = start + if step < 0 { count - 1 } else { 0 };
        let base = std::ptr::with_exposed_provenance(rooms[0].as_ptr().expose_provenance() + first);
        // SAFETY: the rows lie in one mapping, which nothing writes during the copy.
        let src = unsafe { View::from_raw(base, layout, DType::U8, Memory::Host) }.unwrap();
        let src = src.into_typed::<u8>().unwrap();
        let mut dst = Array::<u8>::zeros(&[3, count], Place::Host).unwrap();
        let recipe = MatrixRecipe {
            axes: 1,
            linear: true,
            square: false,
            ..generate::matrix(rng, 32)
        };
        if let Some(trial) =
            Trial::new(&dst.view_mut(), &src, Some(Method::Matrix(recipe))).unwrap()
        {
            trial.simulate(&mut dst.view_mut(), &src).unwrap();
            assert_eq!(dst.view().to_vec().unwrap(), expected, "{trial}");
            ran += 1;
        }
    }
    assert!(ran > 50, "{ran}");
}
