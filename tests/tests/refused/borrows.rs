use restride::{Array, Layout, Result, View, ViewMut};

fn copy_into_its_own_source(array: &mut Array<u8>) -> Result<()> {
    array.copy_from(&array.view().transpose())
}

fn drop_while_viewed(array: Array<u8>) -> Result<u8> {
    let view = array.view();
    drop(array);
    view.get(&[0])
}

fn outlive_a_slice() -> Result<View<'static, u8>> {
    let data = vec![0u8; 4];
    View::from_slice(&data, Layout::c(&[4], 1)?)
}

fn two_writers(array: &mut Array<u8>) -> Result<()> {
    let (mut first, mut second) = (array.view_mut(), array.view_mut());
    first.fill(1).and(second.fill(2))
}

fn write_under_a_slice(mut view: ViewMut<u8>) -> Result<u8> {
    let slice = view.view().as_slice()?;
    view.fill(1)?;
    Ok(slice[0])
}

fn use_after_a_transform(mut view: ViewMut<u8>) -> Result<()> {
    let mut flipped = view.flip(0)?;
    flipped.fill(1).and(view.fill(2))
}

fn change_a_borrowed_tensor(tensor: &mut ndarray::Array1<u8>) -> Result<u8> {
    let view = View::of(tensor)?;
    tensor.fill(1);
    view.get(&[0])
}

fn main() {}
