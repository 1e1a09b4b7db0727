//! Copies between the host and a GPU.

use rand::SeedableRng;
use restride::tuning::Trial;
use restride::{Memory, View, ViewMut};
use restride_tests::generate::Rng;
use restride_tests::{Backend, check_with, generate};

/// The planner sees only the labels, so host memory can stand in for both sides.
#[test]
fn plans_for_the_link_are_exact_in_the_simulator() {
    for seed in 0..400 {
        let mut labels = [Memory::Managed, Memory::Pinned];
        labels.rotate_left(seed as usize % 2);
        check_with(
            &generate::awkward(seed, 1 << 17),
            Backend::Simulator,
            |dst, src| {
                // SAFETY: these are the same elements, and only the simulator uses them.
                let (dst, src) = unsafe {
                    let to = dst
                        .as_mut_ptr()
                        .wrapping_offset(-dst.layout().byte_offset());
                    let from = src.as_ptr().wrapping_offset(-src.layout().byte_offset());
                    (
                        ViewMut::from_raw(to, dst.layout().clone(), dst.dtype(), labels[0]),
                        View::from_raw(from, src.layout().clone(), src.dtype(), labels[1]),
                    )
                };
                let (mut dst, src) = (dst.unwrap(), src.unwrap());
                let rng = &mut Rng::seed_from_u64(seed);
                let method = (seed % 4 >= 2).then(|| generate::method(rng));
                let trial = Trial::new(&dst, &src, method).unwrap()?;
                trial.simulate(&mut dst, &src).unwrap();
                Some(format!("{labels:?}"))
            },
        );
    }
}

#[test]
fn pieces_cover_a_copy_in_either_direction() {
    for seed in 0..2000 {
        let (case, bytes) = (
            generate::awkward(seed, 1 << 13),
            1 + (seed as usize).pow(2) % 3000,
        );
        check_with(&case, Backend::Cpu, |dst, src| {
            restride::tuning::simulate_transfer(dst, src, seed % 2 == 0, bytes).unwrap();
            Some(format!("in pieces of {bytes} bytes"))
        });
    }
}

mod gpu {
    use rayon::prelude::*;
    use restride::cuda::{Stream, set_staging_limit};
    use restride::{Array, Error, Layout, Order, Place, View, ViewMut};
    use restride_tests::cuda::{Context, is_busy, square, stall, turn};
    use restride_tests::{Case, call, driver, generate, noise, oracle};

    fn check(case: &Case, to: Place, from: Place) {
        let (src, dst) = (noise(case.src.len, 1), noise(case.dst.len, 2));
        let mut expected = dst.view().to_vec().unwrap();
        oracle::copy(case, &mut expected, src.view().as_slice().unwrap());
        let [mut dst, src] = [(dst, to), (src, from)]
            .map(|(array, place)| array.view().to_array(Order::C, place).unwrap());
        let (mut dst_view, src_view) = case.views(dst.view_mut(), src.view()).unwrap();
        dst_view.copy_from(&src_view).unwrap();
        assert!(
            dst.view().to_vec().unwrap() == expected,
            "{to:?} from {from:?}: {case:?}"
        );
    }

    #[test]
    fn random_pairs_are_exact_between_all_kinds_of_memory() {
        let (_turn, stream) = turn();
        let (device, pinned) = (Place::Device(&stream), Place::Pinned(&stream));
        let routes = [
            (device, Place::Host),
            (device, pinned),
            (Place::Managed(&stream), Place::Host),
        ];
        let (count, large) = if driver::is_model() {
            (180, 1 << 22)
        } else {
            (600, 1 << 24)
        };
        // With a small pool, threads must wait for each other's chunks.
        for (limit, seeds) in [(1, 0..count / 5), (64 << 20, count / 5..count)] {
            set_staging_limit(limit);
            seeds.into_par_iter().for_each(|seed| {
                let case =
                    generate::awkward(seed / 6, if seed / 6 % 5 == 0 { large } else { large >> 6 });
                let (gpu, host) = routes[seed as usize % 3];
                if seed % 2 == 0 {
                    check(&case, gpu, host)
                } else {
                    check(&case, host, gpu)
                }
            });
        }
    }

    #[test]
    fn pitched_and_narrow_rows_are_exact() {
        let (_turn, stream) = turn();
        for case in [
            Case::new(4, &[3, 4], &[4, 1], &[8, 1]),
            Case::to_dense(1, &[1 << 20, 1], &[2, 1]),
        ] {
            check(&case, Place::Device(&stream), Place::Host);
            check(&case, Place::Host, Place::Device(&stream));
        }
    }

    #[test]
    fn uploads_return_while_the_stream_is_busy() {
        let (_turn, stream) = turn();
        let case = Case::new(8, &[3, 1000], &[8193, 1], &[8193, 1]);
        for place in [Place::Pinned(&stream), Place::Host] {
            let mut src = noise(case.src.len, 1)
                .view()
                .to_array(Order::C, place)
                .unwrap();
            let (first, mut dst) = (
                src.view().get(&[0]),
                Array::zeros(&[case.dst.len], &stream).unwrap(),
            );
            for busy in [false, true] {
                if busy {
                    dst.fill(0).unwrap();
                    stall(&stream);
                }
                let (mut to, from) = case.views(dst.view_mut(), src.view()).unwrap();
                to.copy_from(&from).unwrap();
            }
            assert!(is_busy(&stream));
            src.fill(0).unwrap();
            assert_eq!(Ok(dst.view().to_vec().unwrap()[0]), first);
        }
    }

    #[test]
    fn partly_registered_memory_is_copied_exactly() {
        let (_turn, stream) = turn();
        let _context = Context::primary(0);
        for (len, registered) in [(8192, 0..4096), (8192, 4096..8192), (2 << 20, 0..4096)] {
            let values = noise(len, 1).view().to_vec().unwrap();
            let mut buffer = vec![0u8; len + 4096];
            let skipped = buffer.as_ptr().align_offset(4096);
            let host = &mut buffer[skipped..][..len];
            let pinned = host[registered.clone()].as_mut_ptr();
            call!(cuMemHostRegister_v2(pinned, registered.len(), 0u32));
            let line = || Layout::c(&[len], 1).unwrap();
            let device = View::from_slice(&values, line())
                .unwrap()
                .to_array(Order::C, &stream);
            ViewMut::from_slice(host, line())
                .unwrap()
                .copy_from(&device.unwrap())
                .unwrap();
            let device = View::from_slice(host, line())
                .unwrap()
                .to_array(Order::C, &stream);
            assert!(device.unwrap().view().to_vec().unwrap() == values);
            call!(cuMemHostUnregister(pinned));
        }
    }

    #[test]
    fn running_out_of_pinned_memory_is_an_error() {
        let (_turn, stream): (_, Stream) = turn();
        let error = Array::<u8>::zeros(&[1 << 46], Place::Pinned(&stream)).unwrap_err();
        assert!(matches!(error, Error::OutOfMemory { .. }), "{error}");
        assert_eq!(square(8, Place::Pinned(&stream)).view().get(&[0, 1]), Ok(9));
    }
}
