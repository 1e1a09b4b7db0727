//! The methods that views and arrays have in common.

/// Accessors, for a type with a `raw` field, and its guard at this path.
macro_rules! accessors {
    ($($guard:tt)+) => {
        /// Where the elements lie. Its offset counts from the base address.
        pub fn layout(&self) -> &$crate::Layout {
            &self.raw.layout
        }

        /// The extent of each axis.
        pub fn shape(&self) -> &[usize] {
            self.raw.layout.shape()
        }

        /// The stride of each axis, in bytes. [`Layout::strides`](crate::Layout::strides) counts elements.
        pub fn byte_strides(&self) -> &[isize] {
            self.raw.layout.byte_strides()
        }

        /// The number of axes.
        pub fn rank(&self) -> usize {
            self.raw.layout.rank()
        }

        /// The number of elements.
        pub fn len(&self) -> usize {
            self.raw.layout.len()
        }

        /// Whether some axis has extent zero.
        pub fn is_empty(&self) -> bool {
            self.raw.layout.is_empty()
        }

        /// The bytes in all elements, gaps not counted.
        pub fn byte_len(&self) -> usize {
            self.raw.layout.byte_len()
        }

        /// The element type.
        pub fn dtype(&self) -> $crate::DType {
            self.raw.dtype
        }

        /// The kind of memory that holds the elements.
        pub fn memory(&self) -> $crate::Memory {
            self.raw.memory
        }

        /// The address of the element at index zero. GPU work may still be using it.
        ///
        /// An array's memory is then released after all work on the array's own stream. Copies on other
        /// streams, and the host, wait only for work that was queued in a `Stream::scope`.
        pub fn as_ptr(&self) -> *const u8 {
            self.$($guard)+.give_address();
            self.raw.first()
        }

        /// The largest power of two that divides every element's address.
        pub fn alignment(&self) -> usize {
            self.raw.layout.alignment(self.raw.base as usize)
        }
    };
}

/// Transforms that keep elements distinct, for a type with `relaid(layout)`.
/// Pass the type of their errors, and `&` to take the receiver by reference.
macro_rules! transforms {
    (@each $error:ty, $by:tt $($(#[$doc:meta])* $name:ident $args:tt;)*) => {
        $($crate::view::algebra::transforms! { @one $error, $by $(#[$doc])* $name $args })*
    };
    (@one $error:ty, [$($by:tt)?] $(#[$doc:meta])* $name:ident($($arg:ident: $type:ty),*)) => {
        $(#[$doc])*
        #[inline]
        pub fn $name($($by)? self, $($arg: $type),*) -> Result<Self, $error> {
            let layout = $crate::refused::or_refuse!(self, self.raw.layout.$name($($arg),*));
            Ok(self.relaid(layout))
        }
    };
    ($error:ty $(, $by:tt)?) => {
        $crate::view::algebra::transforms! { @each $error, [$($by)?]
            /// Reorders the axes: new axis `k` is old axis `axes[k]`.
            permute(axes: &[usize]);
            /// Exchanges two axes.
            swap_axes(a: usize, b: usize);
            /// Slices and indexes as NumPy does. Write the argument with [`s!`](crate::s).
            slice(indices: &[$crate::Index]);
            /// Slices one axis.
            slice_axis(axis: usize, slice: $crate::Slice);
            /// Fixes one axis at `index` and removes it. A negative index counts from the end.
            index_axis(axis: usize, index: isize);
            /// Reverses one axis.
            flip(axis: usize);
            /// Gives the elements, in C order, another shape. Fails if that would need a copy.
            reshape(shape: &[usize]);
            /// Reshapes, working out the one extent that is given as -1.
            reshape_infer(shape: &[isize]);
            /// Merges all axes into one. Fails if that would need a copy.
            flatten();
            /// Merges a range of axes into one. Fails if that would need a copy.
            flatten_axes(axes: std::ops::Range<usize>);
            /// Removes one axis of extent 1.
            squeeze_axis(axis: usize);
            /// Inserts an axis of extent 1.
            unsqueeze(axis: usize);
        }

        /// Reverses the order of the axes.
        #[inline]
        #[must_use]
        pub fn transpose($($by)? self) -> Self {
            let layout = self.raw.layout.transpose();
            self.relaid(layout)
        }

        /// Removes every axis of extent 1.
        #[inline]
        #[must_use]
        pub fn squeeze($($by)? self) -> Self {
            let layout = self.raw.layout.squeeze();
            self.relaid(layout)
        }
    };
}

/// Changes of element type, for a type with `retyped()`. Pass its name, any lifetime
/// and the type of their errors.
macro_rules! casts {
    ($type:ident $($life:lifetime)?, $error:ty) => {
        /// Moves the element type to run time.
        pub fn into_dyn(self) -> $type<$($life,)? $crate::Dyn> {
            self.retyped()
        }

        /// Moves the element type to compile time. Fails unless it is `U`.
        pub fn into_typed<U: bytemuck::Pod>(self) -> Result<$type<$($life,)? U>, $error> {
            $crate::refused::or_refuse!(self, $crate::view::check_dtype($crate::DType::of::<U>(), self.raw.dtype));
            Ok(self.retyped())
        }

        /// Reads each element's bits as a `U`, which must be as large.
        pub fn reinterpret<U: bytemuck::Pod>(mut self) -> Result<$type<$($life,)? U>, $error> {
            $crate::refused::or_refuse!(self, $crate::view::check_item_size(size_of::<U>(), self.raw.dtype.size()));
            self.raw.dtype = $crate::DType::of::<U>();
            Ok(self.retyped())
        }

        /// Keeps one field of each element: the `U` that lies so many bytes into it, as `offset_of!` gives them.
        ///
        /// ```
        /// #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
        /// #[repr(C)]
        /// struct Point { x: f32, id: u32 }
        ///
        /// let points = [Point { x: 0.5, id: 7 }, Point { x: 1.5, id: 8 }];
        /// let ids = restride::View::from_shape(&points, &[2])?.field::<u32>(std::mem::offset_of!(Point, id))?;
        /// assert_eq!(ids.to_vec()?, [7, 8]);
        /// # Ok::<(), restride::Error>(())
        /// ```
        pub fn field<U: bytemuck::Pod>(mut self, offset: usize) -> Result<$type<$($life,)? U>, $error> {
            self.raw.layout = $crate::refused::or_refuse!(self, self.raw.field(offset, size_of::<U>()));
            self.raw.dtype = $crate::DType::of::<U>();
            Ok(self.retyped())
        }

        /// Reads the bytes along a contiguous axis as elements of another size.
        pub fn repack<U: bytemuck::Pod>(mut self, axis: usize) -> Result<$type<$($life,)? U>, $error> {
            self.raw.layout = $crate::refused::or_refuse!(self, self.raw.layout.repack(axis, size_of::<U>()));
            self.raw.dtype = $crate::DType::of::<U>();
            Ok(self.retyped())
        }
    };
}

pub(crate) use {accessors, casts, transforms};
