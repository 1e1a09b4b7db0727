//! Lets a bitmap with padded, bottom-up rows work with every operation.

use restride::{DType, Description, Layout, Memory, Result, Tensor, View, ViewMut};

type Pixel = [u8; 3];

struct Bitmap {
    bytes: Vec<u8>,
    layout: Layout,
}

impl Bitmap {
    fn new(width: usize, height: usize) -> Result<Self> {
        let pitch = (3 * width).next_multiple_of(4);
        let layout = Layout::byte_strided(&[height, width], &[pitch as isize, 3], 3)?.flip(0)?;
        Ok(Self {
            bytes: vec![0; layout.required_bytes()?],
            layout,
        })
    }

    fn description(&self, base: *const u8) -> Description {
        Description::new(
            base,
            self.layout.clone(),
            DType::of::<Pixel>(),
            Memory::Host,
        )
    }
}

// SAFETY: the vector holds all of the layout, and only a mutable borrow changes it.
unsafe impl Tensor for Bitmap {
    type Element = Pixel;

    fn describe(&self) -> Result<Description> {
        Ok(self.description(self.bytes.as_ptr()))
    }

    fn describe_mut(&mut self) -> Result<Description> {
        let base = self.bytes.as_mut_ptr();
        Ok(self.description(base))
    }
}

fn main() -> Result<()> {
    let (mut wide, mut tall) = (Bitmap::new(5, 2)?, Bitmap::new(2, 5)?);
    ViewMut::of(&mut wide)?.set(&[0, 4], [255, 0, 0])?;

    // A quarter turn to the left.
    ViewMut::of(&mut tall)?.copy_from(&View::of(&wide)?.transpose().flip(0)?)?;

    assert_eq!(View::of(&tall)?.get(&[0, 0])?, [255, 0, 0]);
    println!("{:?}", View::of(&tall)?);
    Ok(())
}
