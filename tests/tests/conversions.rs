//! The value that each conversion gives, on every back end.

use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use restride::tuning::{Isa, Stores, apply_on_cpu};
use restride::{Array, DType, Error, F8E4M3, Operation, Options, Order, Place, bf16, f16};
use restride_tests::generate::Rng;
use restride_tests::oracle::{Type, Value};
use restride_tests::{Backend, Case, Held, Inputs, Side, check_on, cuda, driver, noise};

/// Every value of a small type. For the rest: those at and around each rounding edge of
/// every type, and random ones.
fn values(of: Type) -> Vec<u8> {
    let (part, rng) = (of.part(), &mut Rng::seed_from_u64(0));
    let mut all = Vec::from_iter(0..1u64 << (8 * part.size().min(2)));
    if part.size() > 2 {
        let mut edges = vec![
            0.0,
            f64::INFINITY,
            f64::NAN,
            f64::MAX,
            f32::MAX.into(),
            464.0,
            61440.0,
            65520.0,
        ];
        for exponent in (-26..=65).chain([-1074, -150, -149, -134, -133, -127, -126, 127, 128]) {
            let power = 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2);
            edges.extend([power, power - 0.5, power + 0.5]);
            for bits in [1, 3, 4, 8, 11, 24] {
                edges.extend(
                    [1.0, 3.0, -0.5].map(|halves| power * (1.0 + halves / 2f64.powi(bits))),
                );
            }
        }
        let signed = edges.into_iter().flat_map(|edge| [edge, -edge]);
        let near = |edge| {
            [-1, 0, 1].map(|step| {
                part.encode(Value::Float(edge), false)
                    .wrapping_add_signed(step)
            })
        };
        all = signed
            .flat_map(near)
            .chain((0..2000).map(|_| {
                let bits =
                    rng.random::<u64>() >> (rng.random_range(0..2) * rng.random_range(0..64));
                if rng.random() { bits } else { !bits }
            }))
            .collect();
    }
    all.into_iter()
        .flat_map(|bits| bits.to_le_bytes().into_iter().take(part.size()))
        .collect()
}

/// A dense case between two types.
fn dense(to: Type, from: Type, count: usize) -> Case {
    let side = |of: Type| Side {
        dtype: Some(of),
        ..Side::tight(&[count], vec![of.size() as isize], of.size(), 0)
    };
    Case {
        shape: vec![count],
        dst: side(to),
        src: side(from),
        ..Case::default()
    }
}

fn every_pair_agrees_with_the_oracle(backend: Backend, factors: &[[f32; 2]]) {
    let pairs = Type::ALL
        .iter()
        .flat_map(|&from| Type::ALL.iter().map(move |&to| (to, from)));
    let pairs = Vec::from_iter(pairs.filter(|(to, from)| to.is_complex() || !from.is_complex()));
    pairs.into_par_iter().for_each(|(to, from)| {
        let bytes = values(from);
        let mut case = dense(to, from, bytes.len() / from.size());
        case.scale = (!factors.is_empty()).then(Vec::new);
        let isas = if backend == Backend::Cpu {
            Isa::all().into_iter().map(Some).collect()
        } else {
            vec![None]
        };
        for (at, isa) in
            (0..factors.len().max(1)).flat_map(|at| isas.iter().map(move |&isa| (at, isa)))
        {
            let mut inputs = Inputs::new(&case);
            if let Some(&[scale, offset]) = factors.get(at) {
                inputs.factors = [
                    vec![scale],
                    vec![if from.is_complex() { 0.0 } else { offset }],
                ];
            }
            let held = Held::new(&case, &inputs, Place::Host).unwrap();
            let buffers = [
                noise(case.dst.len, 2),
                Array::from_vec(bytes.clone(), &[bytes.len()]).unwrap(),
            ];
            check_on(
                &case,
                &inputs,
                buffers,
                |_, it| backend.hold(it),
                |dst, src| {
                    match isa {
                        Some(isa) => {
                            apply_on_cpu(dst, held.operation(src), isa, Stores::Cached).unwrap()
                        }
                        None => held.run(dst, src, Options::new()).unwrap(),
                    }
                    Some(format!("{isa:?}, {:?}", inputs.factors))
                },
            );
        }
    });
}

#[test]
fn casts_are_exact_on_the_cpu() {
    every_pair_agrees_with_the_oracle(Backend::Cpu, &[]);
}

#[test]
fn casts_are_exact_on_a_gpu() {
    every_pair_agrees_with_the_oracle(Backend::Gpu, &[]);
}

/// The first shows the rounding alone, and the second that the step is fused.
const FACTORS: [[f32; 2]; 2] = [[1.0, 0.0], [0.3, -1.5]];

#[test]
fn rescales_are_exact_on_the_cpu() {
    every_pair_agrees_with_the_oracle(Backend::Cpu, &FACTORS);
}

#[test]
fn rescales_are_exact_on_a_gpu() {
    every_pair_agrees_with_the_oracle(Backend::Gpu, &FACTORS);
}

/// The oracle's result never falls as a float of one sign grows, so it is asked only at both
/// ends of each run of equal results.
fn every_f32_rounds_rightly(place: Place) {
    const COUNT: u32 = 1 << 26;
    let readable = if let Place::Device(stream) = place {
        Place::Pinned(stream)
    } else {
        place
    };
    let mut floats = Array::<u32>::zeros(&[COUNT as usize], readable).unwrap();
    let types = [Type::F16, Type::BF16, Type::E4M3, Type::E5M2];
    let mut results =
        types.map(|to| Array::empty_dyn(&[COUNT as usize], to.dtype(), Order::C, place).unwrap());
    let mut found = Array::<u16>::zeros(&[COUNT as usize], readable).unwrap();
    for first in (0..=u32::MAX).step_by(COUNT as usize) {
        let bits = floats.view_mut().into_slice().unwrap();
        bits.par_iter_mut()
            .enumerate()
            .for_each(|(at, bits)| *bits = first + at as u32);
        let src = floats
            .view()
            .reinterpret::<f32>()
            .unwrap()
            .to_array(Order::C, place)
            .unwrap();
        for (to, result) in types.into_iter().zip(&mut results) {
            result.cast_from(&src).unwrap();
            let codes = restride::Layout::c(result.shape(), to.size()).unwrap();
            found
                .cast_from(
                    &result
                        .view()
                        .as_strided(codes, [DType::U8, DType::U16][to.size() - 1])
                        .unwrap(),
                )
                .unwrap();
            found
                .view()
                .as_slice()
                .unwrap()
                .par_chunks(1 << 16)
                .enumerate()
                .for_each(|(chunk, codes)| {
                    let mut at = u64::from(first) + ((chunk as u64) << 16);
                    for run in codes.chunk_by(|a, b| a == b) {
                        for bits in [at, at + run.len() as u64 - 1] {
                            let (expected, found) =
                                (to.convert(Type::F32, bits, None), run[0].into());
                            assert!(
                                expected == found || (to.is_nan(expected) && to.is_nan(found)),
                                "{bits:#x} is {found:#x} as {to:?}"
                            );
                        }
                        at += run.len() as u64;
                    }
                });
        }
    }
}

#[test]
#[ignore = "takes a minute"]
fn every_f32_rounds_rightly_on_the_cpu() {
    every_f32_rounds_rightly(Place::Host);
}

#[test]
#[ignore = "needs a real GPU"]
fn every_f32_rounds_rightly_on_a_gpu() {
    every_f32_rounds_rightly(Place::Device(&cuda::stream()));
}

fn cast<U: bytemuck::Pod, T: bytemuck::Pod>(values: &[T], place: Place) -> Vec<U> {
    let src = Array::from_vec(values.to_vec(), &[values.len()]).unwrap();
    let src = src.view().to_array(Order::C, place).unwrap();
    src.view()
        .cast_to::<U>(Order::C, place)
        .unwrap()
        .view()
        .to_vec()
        .unwrap()
}

#[test]
fn values_that_other_libraries_have_got_wrong() {
    let stream = cuda::stream();
    for place in [Place::Host, Place::Device(&stream)] {
        assert_eq!(
            cast::<bf16, _>(&[f32::from_bits(0x3E89_CCD5)], place),
            [bf16::from_bits(0x3E8A)]
        );
        assert_eq!(
            cast::<f16, _>(&[255.99f32, 65520.0], place),
            [0x5C00, 0x7C00].map(f16::from_bits)
        );
        assert_eq!(
            cast::<f16, _>(&[1.0 + 2f64.powi(-11) + 2f64.powi(-30)], place),
            [f16::from_bits(0x3C01)]
        );
        let bytes = cast::<F8E4M3, _>(&[464f32, 465.0, -1000.0], place);
        assert_eq!(bytemuck::cast_slice::<_, u8>(&bytes), [0x7E, 0x7E, 0xFE]);
        assert_eq!(
            cast::<i32, _>(&[f32::NAN, f32::INFINITY], place),
            [0, i32::MAX]
        );
        let mut truths = Array::zeros_dyn(&[5], DType::BOOL, Order::C, place).unwrap();
        truths
            .cast_from(&Array::from_vec(vec![0.5, 2.0, 0.0, -1.0, f32::NAN], &[5]).unwrap())
            .unwrap();
        assert_eq!(
            truths.view().reinterpret::<u8>().unwrap().to_vec().unwrap(),
            [1, 1, 0, 1, 1]
        );
    }
}

#[test]
fn what_cannot_convert_is_refused_before_any_write() {
    driver::start();
    let mut dst = Array::from_vec(vec![7f32; 6], &[2, 3]).unwrap();
    let zeros =
        |shape: &[usize], dtype| Array::zeros_dyn(shape, dtype, Order::C, Place::Host).unwrap();
    for dtype in [DType::COMPLEX64, DType::COMPLEX32, DType::bytes(4)] {
        assert!(matches!(
            dst.cast_from(&zeros(&[3], dtype)),
            Err(Error::Conversion(..))
        ));
    }
    let src = zeros(&[3], DType::U8);
    assert!(matches!(
        zeros(&[3], DType::COMPLEX32).cast_from(&src),
        Err(Error::Conversion(..))
    ));
    assert!(matches!(
        dst.apply(Operation::copy(&src)),
        Err(Error::DType { .. })
    ));
    assert!(matches!(
        dst.rescale_from(&src, &zeros(&[2], DType::F32), 0.0),
        Err(Error::Broadcast { .. })
    ));
    assert!(matches!(
        dst.rescale_from(&src, 1.0, &zeros(&[3], DType::COMPLEX64)),
        Err(Error::Operand { .. })
    ));
    assert_eq!(dst.view().as_slice().unwrap(), [7.0; 6]);
}

#[test]
fn a_captured_rescale_is_one_node_that_reads_its_scale_anew() {
    let (_turn, stream) = cuda::turn();
    let src = Array::from_vec(vec![1u8, 2, 3, 4, 5, 6], &[2, 3])
        .unwrap()
        .view()
        .to_array(Order::C, &stream)
        .unwrap();
    let offset = Array::from_vec(vec![10f32, 20.0, 30.0], &[3, 1]).unwrap();
    let (mut scale, mut dst) = (
        Array::<f32>::zeros(&[], &stream).unwrap(),
        Array::<f32>::zeros(&[3, 2], &stream).unwrap(),
    );
    let graph = cuda::Graph::capture(&stream, || {
        dst.rescale_from(&src.view().transpose(), &scale, &offset)
            .unwrap()
    });
    drop(offset);
    assert_eq!(graph.nodes, 1);
    scale.fill(2.0).unwrap();
    // SAFETY: the arrays are alive, and used on this stream alone.
    unsafe { graph.replay(&stream) };
    assert_eq!(
        dst.view().to_vec().unwrap(),
        [12.0, 18.0, 24.0, 30.0, 36.0, 42.0]
    );
}
