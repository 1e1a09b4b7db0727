//! Each operation gives what candle's own gives on the CPU. With `cuda`, ours run on GPU 0.

use candle_core::{DType, Device, Tensor, Var};
use rand::rngs::Xoshiro256PlusPlus as Rng;
use rand::{RngExt, SeedableRng};
use restride_candle::{cat, contiguous, copy, from_view, index_select, read, to_dtype, write};

const TYPES: [DType; 10] = {
    use DType::*;
    [U8, U32, I16, I32, I64, BF16, F16, F32, F64, F8E4M3]
};

/// candle's default device uses the per-thread stream, and the other kind a stream of its own.
fn devices() -> Vec<Device> {
    let mut all = vec![Device::Cpu];
    if cfg!(feature = "cuda") {
        all.extend([Device::new_cuda(0), Device::new_cuda_with_stream(0)].map(Result::unwrap));
    }
    all
}

/// The same strided tensor on the CPU and on `device`. Every type holds its values exactly.
fn twins(shape: &[usize], dtype: DType, device: &Device, rng: &mut Rng) -> [Tensor; 2] {
    let (a, b) = (
        rng.random_range(0..shape.len()),
        rng.random_range(0..shape.len()),
    );
    let mut whole = Vec::from_iter(shape.iter().map(|extent| extent + rng.random_range(0..3)));
    let starts = Vec::from_iter(
        whole
            .iter()
            .zip(shape)
            .map(|(all, own)| rng.random_range(0..=all - own)),
    );
    whole.swap(a, b);
    let values =
        Vec::from_iter((0..whole.iter().product()).map(|_: usize| rng.random_range(0..16u8)));
    let host = Tensor::from_vec(values, whole, &Device::Cpu).unwrap();
    let host = host.to_dtype(dtype).unwrap();
    [host.clone(), host.to_device(device).unwrap()].map(|tensor| {
        let cut = |it: Tensor, axis: usize| it.narrow(axis, starts[axis], shape[axis]).unwrap();
        (0..shape.len()).fold(tensor.transpose(a, b).unwrap(), cut)
    })
}

#[track_caller]
fn assert_same(ours: &Tensor, theirs: &Tensor) {
    let values = |tensor: &Tensor| {
        let host = tensor.to_device(&Device::Cpu).unwrap();
        let flat = host.to_dtype(DType::F32).unwrap().flatten_all().unwrap();
        (
            tensor.shape().clone(),
            tensor.dtype(),
            flat.to_vec1::<f32>().unwrap(),
        )
    };
    assert_eq!(values(ours), values(theirs));
}

#[test]
fn operations_agree_with_candle() {
    for (device, seed) in devices()
        .iter()
        .flat_map(|it| (0..200).map(move |seed| (it, seed)))
    {
        let rng = &mut Rng::seed_from_u64(seed);
        let mut shape = Vec::from_iter((0..rng.random_range(1..5)).map(|_| rng.random_range(1..7)));
        let [dtype, other] = [0; 2].map(|_| TYPES[rng.random_range(0..TYPES.len())]);
        let axis = rng.random_range(0..shape.len());
        let [host, src] = &twins(&shape, dtype, device, rng);
        let dense = &contiguous(src).unwrap();
        assert!(dense.is_contiguous() && dense.device().same_device(device));
        assert_same(dense, host);
        let by_f32 = host.to_dtype(DType::F32).unwrap();
        assert_same(
            &to_dtype(src, other).unwrap(),
            &by_f32.to_dtype(other).unwrap(),
        );

        let picks = Vec::from_iter((0..5).map(|_| rng.random_range(0..shape[axis]) as u32));
        let picks = Tensor::new(picks, &Device::Cpu).unwrap();
        let expected = host
            .contiguous()
            .unwrap()
            .index_select(&picks, axis)
            .unwrap();
        let picks = picks
            .to_dtype([DType::U8, DType::U32, DType::I64][seed as usize % 3])
            .unwrap();
        for picks in [picks.to_device(device).unwrap(), picks] {
            assert_same(&index_select(src, &picks, axis).unwrap(), &expected);
        }

        let [_, dst] = &twins(&shape, dtype, device, rng);
        copy(dst, if seed % 2 == 0 { src } else { host }).unwrap();
        assert_same(dst, host);

        shape[axis] = rng.random_range(1..4);
        let [more_host, more] = &twins(&shape, dtype, device, rng);
        let expected = Tensor::cat(&[host, more_host, host], axis).unwrap();
        assert_same(&cat(&[src, more, src], axis).unwrap(), &expected);
    }
}

#[test]
fn a_write_reads_its_own_storage_first_and_touches_nothing_else() {
    for device in devices() {
        let line = Tensor::new(&[0u32, 1, 2, 3, 4, 5], &device).unwrap();
        let part = |start| line.narrow(0, start, 3).unwrap();
        copy(&part(2), &part(1)).unwrap();
        assert_eq!(line.to_vec1::<u32>().unwrap(), [0, 1, 1, 2, 3, 5]);
    }
}

#[test]
fn views_are_the_tensors_own_memory() {
    let data = vec![0f32; 6];
    let first = data.as_ptr();
    let tensor = Tensor::from_vec(data, (2, 3), &Device::Cpu).unwrap();
    let row = tensor.get(1).unwrap();
    let expected = first.wrapping_add(3).cast();
    assert_eq!(
        read(&[&row], |views| Ok(views[0].as_ptr())).unwrap(),
        expected
    );
    assert_eq!(
        write(&row, &[], |dst, _| Ok(dst.as_ptr())).unwrap(),
        expected
    );
}

#[test]
fn empty_tensors_and_scalars_work() {
    for device in devices() {
        let rows = Tensor::new(&[[1u8, 2], [3, 4]], &device).unwrap();
        let none = rows.narrow(0, 2, 0).unwrap();
        assert_same(&cat(&[&none, &rows], 0).unwrap(), &rows);
        assert_eq!(to_dtype(&none, DType::F32).unwrap().dims(), [0, 2]);
        let flat = restride::View::<u8>::from_shape(&[], &[3, 0, 2]).unwrap();
        let flat = from_view(&flat, &device).unwrap();
        for empty in [&none, &flat] {
            copy(empty, empty).unwrap();
            assert!(copy(empty, &rows).is_err());
        }
        let scalar = rows.get(1).unwrap().get(0).unwrap();
        assert_eq!(
            to_dtype(&scalar, DType::F32)
                .unwrap()
                .to_scalar::<f32>()
                .unwrap(),
            3.0
        );
    }
}

#[test]
fn gradients_pass() {
    let x = Var::new(&[[1f32, 2.0], [3.0, 4.0]], &Device::Cpu).unwrap();
    let wide = to_dtype(&contiguous(&x.t().unwrap()).unwrap(), DType::F64).unwrap();
    let picks = Tensor::new(&[0u32, 2, 1], &Device::Cpu).unwrap();
    let picked = index_select(&cat(&[&wide, &wide], 0).unwrap(), &picks, 0).unwrap();
    let gradients = picked.sum_all().unwrap().backward().unwrap();
    assert_eq!(
        gradients.get(&x).unwrap().to_vec2::<f32>().unwrap(),
        [[2.0, 1.0]; 2]
    );
}

#[test]
fn mistakes_are_errors_that_write_nothing() {
    let new = |values: &[u32]| Tensor::new(values, &Device::Cpu).unwrap();
    let (line, floats) = (new(&[1, 2]), new(&[3, 4]).to_dtype(DType::F32).unwrap());
    let last = Tensor::new(&[u8::MAX], &Device::Cpu).unwrap();
    let wide = restride::View::from_shape(&[1u64], &[1]).unwrap();
    for (result, words) in [
        (copy(&line, &new(&[1, 2, 3])), "broadcast"),
        (copy(&line, &floats), "float32"),
        (
            copy(&line.broadcast_as((2, 2)).unwrap(), &new(&[9])),
            "repeated",
        ),
        (cat(&[&line, &floats], 0).map(drop), "float32"),
        (
            index_select(&line, &new(&[u32::MAX]), 0).map(drop),
            "out of range",
        ),
        (
            index_select(&new(&[0; 300]), &last, 0).map(drop),
            "out of range",
        ),
        (index_select(&line, &floats, 0).map(drop), "float32"),
        (from_view(&wide, &Device::Cpu).map(drop), "uint64"),
    ] {
        let message = result.unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
    assert_eq!(line.to_vec1::<u32>().unwrap(), [1, 2]);
}

#[test]
fn threads_that_copy_in_a_ring_neither_stall_nor_tear() {
    let all = [0u32, 1, 2].map(|value| Tensor::new(&[value; 64], &Device::Cpu).unwrap());
    std::thread::scope(|scope| {
        for at in 0..3 {
            let (dst, src) = (&all[at], &all[(at + 1) % 3]);
            scope.spawn(move || {
                for _ in 0..2000 {
                    copy(dst, src).unwrap();
                    let both = cat(&[src, dst, src], 0).unwrap().to_vec1::<u32>().unwrap();
                    assert!(
                        both[..64]
                            .iter()
                            .chain(&both[128..])
                            .all(|&it| it == both[0])
                    );
                }
            });
        }
    });
}
