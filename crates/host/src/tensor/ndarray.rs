//! `ndarray`'s arrays as tensors, and views as `ndarray`'s.

use bytemuck::Pod;
use ndarray::{
    ArrayBase, ArrayRef, ArrayView, ArrayViewD, ArrayViewMut, ArrayViewMutD, Axis, Dimension,
    IxDyn, RawData, ShapeBuilder, StrideShape,
};

use super::{Description, Tensor};
use crate::memory::Access;
use crate::refused::or_refuse;
use crate::view::Side;
use crate::{Array, DType, Error, Layout, Memory, Refused, Result, View, ViewMut};

fn describe<T: Pod, D: Dimension>(first: *const T, array: &ArrayRef<T, D>) -> Result<Description> {
    let layout = Layout::strided(array.shape(), array.strides(), size_of::<T>())?;
    Ok(Description::new(
        first,
        layout,
        DType::of::<T>(),
        Memory::Host,
    ))
}

macro_rules! arrays {
    ($($array:ty $(, $write:ident)?;)*) => {$(
        // SAFETY: ndarray keeps its elements outside the array value, and lends
        // them by Rust's rules.
        unsafe impl<T: Pod, D: Dimension> Tensor for $array {
            type Element = T;

            fn describe(&self) -> Result<Description> {
                describe(self.as_ptr(), self)
            }

            $(fn describe_mut(&mut self) -> Result<Description> {
                describe(self.$write(), self)
            })?
        }
    )*};
}

arrays! {
    ArrayRef<T, D>, as_mut_ptr;
    ndarray::Array<T, D>, as_mut_ptr;
    ndarray::ArcArray<T, D>, as_mut_ptr;
    ArrayViewMut<'_, T, D>, as_mut_ptr;
    ArrayView<'_, T, D>;
}

/// ndarray bounds the other extents of an empty array too.
fn check_extents(shape: &[usize]) -> Result<()> {
    Layout::c(
        &Vec::from_iter(shape.iter().map(|&extent| extent.max(1))),
        1,
    )?;
    Ok(())
}

/// Builds an array from the lowest address, as ndarray asks, then flips it back.
fn convert<S: RawData<Elem: Pod>>(
    side: Side,
    access: Access,
    build: impl FnOnce(StrideShape<IxDyn>, *mut S::Elem) -> ArrayBase<S, IxDyn>,
) -> Result<ArrayBase<S, IxDyn>> {
    let layout = &side.raw.layout;
    let first = side.aligned_first::<S::Elem>(access)?;
    check_extents(layout.shape())?;
    if layout.is_empty() {
        return Ok(build(IxDyn(layout.shape()).into(), first));
    }
    let strides = layout.strides()?;
    let steps: Vec<_> = strides.iter().map(|stride| stride.unsigned_abs()).collect();
    let lowest = first.wrapping_byte_offset(layout.span().start - layout.byte_offset());
    let mut array = build(IxDyn(layout.shape()).strides(IxDyn(&steps)), lowest);
    for axis in (0..strides.len()).filter(|&axis| strides[axis] < 0) {
        array.invert_axis(Axis(axis));
    }
    Ok(array)
}

/// Whether each axis steps past all faster ones, which ndarray asks of a mutable view.
fn is_nested(layout: &Layout) -> bool {
    let strides = layout
        .byte_strides()
        .iter()
        .map(|stride| stride.unsigned_abs());
    let mut axes: Vec<_> = strides.zip(layout.shape()).collect();
    axes.retain(|&(_, &extent)| extent > 1);
    axes.sort_unstable();
    let reach = |below: usize, (stride, extent): (usize, &usize)| {
        (stride > below).then(|| below + stride * (extent - 1))
    };
    layout.is_empty() || axes.into_iter().try_fold(0, reach).is_some()
}

impl<'a, T: Pod> View<'a, T> {
    /// The same elements as an `ndarray` view. They must be aligned and on the host.
    ///
    /// ```
    /// let matrix = ndarray::array![[1, 2], [3, 4]];
    /// let flipped = restride::View::of(&matrix)?.flip(0)?.to_ndarray()?;
    /// assert_eq!(flipped, ndarray::array![[3, 4], [1, 2]].into_dyn());
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn to_ndarray(&self) -> Result<ArrayViewD<'a, T>> {
        // SAFETY: these are this view's elements, aligned, idle and borrowed for `'a`.
        convert(self.side(), Access::Read, |shape, lowest| unsafe {
            ArrayView::from_shape_ptr(shape, lowest)
        })
    }
}

impl<'a, T: Pod> ViewMut<'a, T> {
    /// The same elements as an `ndarray` view. They must be aligned and on the
    /// host, and their axes must not interleave.
    pub fn into_ndarray(self) -> Result<ArrayViewMutD<'a, T>> {
        if !is_nested(self.layout()) {
            return Err(Error::Interleaved(self.layout().to_string()));
        }
        // SAFETY: these are this view's elements, aligned and idle, and it is consumed.
        convert(self.side(), Access::Write, |shape, lowest| unsafe {
            ArrayViewMut::from_shape_ptr(shape, lowest)
        })
    }
}

impl<T: Pod> Array<T> {
    /// The elements as an owned `ndarray` array in C order, by way of [`Array::into_vec`].
    /// [`Array::from_tensor`] goes the other way.
    ///
    /// ```
    /// let array = restride::Array::from_tensor(ndarray::array![[1, 2], [3, 4]])?;
    /// assert_eq!(array.transpose().into_ndarray()?, ndarray::array![[1, 3], [2, 4]].into_dyn());
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn into_ndarray(self) -> Result<ndarray::ArrayD<T>, Refused<Self>> {
        let shape = IxDyn(self.shape());
        or_refuse!(self, check_extents(self.shape()));
        let data = self.into_vec()?;
        Ok(ndarray::ArrayD::from_shape_vec(shape, data)
            .expect("the shape is in bounds, and has as many elements"))
    }
}
