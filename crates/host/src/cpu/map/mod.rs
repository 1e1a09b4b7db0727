//! Conversions and indexed copies.

use restride_layout::convert::{Conversion, Number};

use crate::problem::{Axis, DST, Elements, Map, OFFSET, SCALE, SRC, Shifts, Slices};

struct Processor;
restride_layout::standard_arithmetic!(Processor);

/// Does `map`, from the first elements of the destination, the source, the scale and the offset.
///
/// # Safety
/// Every element must be valid host memory, and `slices` must be in range, with none twice in the
/// destination. Nothing that is read may overlap the destination, but for a source that is in
/// step with it from the same address.
pub(crate) unsafe fn run(map: &Map, at: [*mut u8; 4], slices: &Slices) {
    let axis = map.indexed.map_or(
        Axis {
            extent: 1,
            strides: [0; 4],
        },
        |it| it.axis,
    );
    for place in 0..axis.extent {
        let step = |operand: usize| {
            slices
                .get(operand)
                .and_then(Option::as_ref)
                .map_or(place as i64, |it| it[place])
        };
        if step(DST) >= 0 && step(SRC) >= 0 {
            let shifts =
                std::array::from_fn(|operand| step(operand) as isize * axis.strides[operand]);
            // SAFETY: the slice is in range.
            unsafe { nest(map.elements, &map.axes, at, shifts) };
        }
    }
}

unsafe fn nest(elements: Elements, axes: &[Axis<4>], first: [*mut u8; 4], mut shifts: Shifts<4>) {
    if let Some((axis, faster)) = axes.split_last() {
        for _ in 0..axis.extent {
            // SAFETY: this is a part of the map.
            unsafe { nest(elements, faster, first, shifts) };
            axis.advance(1, &mut shifts);
        }
        return;
    }
    let at = |operand: usize| first[operand].wrapping_offset(shifts[operand]);
    // SAFETY: these are the addresses of one element of each operand.
    unsafe {
        let read = |operand: usize, number: Number| {
            let mut bytes = [0; 8];
            at(operand).copy_to(bytes.as_mut_ptr(), number.bytes() as usize);
            u64::from_le_bytes(bytes)
        };
        match elements {
            Elements::Bits(bytes) => at(DST).copy_from(at(SRC), bytes),
            Elements::Converted(conversion, numbers) => {
                let factor = |operand: usize, number| match conversion.rescales {
                    true => Conversion::cast(conversion.factor(), number)
                        .apply::<Processor>(read(operand, number), [0; 2]),
                    false => 0,
                };
                let factors = [factor(SCALE, numbers[0]), factor(OFFSET, numbers[1])];
                let bits =
                    conversion.apply::<Processor>(read(SRC, conversion.numbers[SRC]), factors);
                at(DST).copy_from(
                    u128::from(bits).to_le_bytes().as_ptr(),
                    conversion.bytes()[DST],
                );
            }
        }
    }
}
