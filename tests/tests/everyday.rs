//! Getting elements in and out.

use restride::{Array, Error, Order, Place, View, ViewMut, s};
use restride_tests::{cuda, generate, noise, oracle};

#[test]
fn iterators_visit_elements_in_c_order() {
    for case in (0..400)
        .map(|seed| generate::awkward(seed, 2000))
        .filter(|case| case.itemsize == 2)
    {
        let (src, mut dst) = (noise(case.src.len, 1), noise(case.dst.len, 2));
        let mut expected = dst.view().to_vec().unwrap();
        oracle::copy(&case, &mut expected, src.view().as_slice().unwrap());
        let (to, from) = case.views(dst.view_mut(), src.view()).unwrap();
        let (mut to, from) = (
            to.reinterpret::<[u8; 2]>().unwrap(),
            from.reinterpret::<[u8; 2]>().unwrap(),
        );
        let values = from.to_vec().unwrap();
        // `fold` has a loop of its own, which must go on from where `next` has stopped.
        for skipped in [0, 1, 3, values.len()] {
            let mut rest = from.iter().unwrap();
            let mut found = Vec::from_iter((0..skipped).map_while(|_| rest.next()));
            assert_eq!(rest.len(), values.len() - found.len());
            rest.for_each(|value| found.push(value));
            assert_eq!(found, values, "{case:?}");
        }
        to.iter_mut()
            .unwrap()
            .zip(values)
            .for_each(|(to, from)| *to = from);
        assert!(to == from);
        assert_eq!(dst.view().as_slice().unwrap(), expected);
    }
}

#[test]
fn vectors_come_back_from_every_kind_of_array() {
    let (stream, values) = (cuda::stream(), Vec::from_iter(0..12u32));
    let rows = View::from_shape(&values, &[4, 3]).unwrap();
    for place in [Place::Host, Place::Pinned(&stream), Place::Device(&stream)] {
        let array = rows.to_array(Order::C, place).unwrap();
        assert_eq!(array.clone().memory(), array.memory());
        assert_eq!(array.clone().into_vec().unwrap(), values);
        assert_eq!(
            array
                .clone()
                .slice(s![1u32..3])
                .unwrap()
                .into_vec()
                .unwrap(),
            values[3..9]
        );
        assert_eq!(
            array
                .clone()
                .slice(s![.., -1i64])
                .unwrap()
                .into_vec()
                .unwrap(),
            [2, 5, 8, 11]
        );
        assert!(
            array
                .clone()
                .slice(s![..0])
                .unwrap()
                .into_vec()
                .unwrap()
                .is_empty()
        );
        // Its allocation has another alignment than a vector of these would.
        let mut bytes = array.repack::<u8>(1).unwrap().into_vec().unwrap();
        bytes.extend([0; 1000]);
        assert_eq!(bytes[..48], *bytemuck::cast_slice::<_, u8>(&values));
    }
    assert!(
        Array::<u8>::from_vec(Vec::new(), &[0])
            .unwrap()
            .into_vec()
            .unwrap()
            .is_empty()
    );
}

#[test]
fn equality_is_of_shapes_and_values() {
    let stream = cuda::stream();
    let (host, mut device) = (cuda::square(0, Place::Host), cuda::square(0, &stream));
    assert!(host == device && host.view().transpose() == device.view().transpose());
    assert!(host != host.view().flatten().unwrap());
    device
        .view_mut()
        .slice(s![-1, -1])
        .unwrap()
        .fill(0)
        .unwrap();
    assert!(host != device);
    let one = |value: f32| Array::from_vec(vec![value], &[]).unwrap();
    assert!(one(0.0) == one(-0.0) && one(f32::NAN) != one(f32::NAN));
}

#[test]
fn mistakes_say_what_is_wrong() {
    let mut data = [0u16; 6];
    assert!(matches!(
        ViewMut::from_shape(&mut data, &[5]),
        Err(Error::Length {
            expected: 5,
            found: 6
        })
    ));
    let mut rows = ViewMut::from_shape(&mut data, &[2, 3]).unwrap();
    let error = rows
        .copy_from(&View::from_shape(&[1, 2], &[2]).unwrap())
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("source's shape [2] to the destination's shape [2, 3]"),
        "{error}"
    );
    assert!(rows.view().field::<u8>(2).is_err() && rows.view().field::<u8>(usize::MAX).is_err());
    assert!(
        rows.view_mut().into_chunks(0, 0).is_err() && rows.view_mut().into_chunks(2, 1).is_err()
    );
    let other: &'static [u16] = &[1];
    assert!(
        rows.copy_within(|all| Ok(all), |_| View::from_shape(other, &[]))
            .is_err()
    );
    assert!(format!("{rows:#?}").ends_with(":\n[[0, 0, 0],\n [0, 0, 0]]"));
}
