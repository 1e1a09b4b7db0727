//! Element types, including those of NumPy that DLPack cannot name.

use std::sync::{Arc, Mutex};

use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyString;
use restride::DType;

use crate::error::Result;

/// Past this many dtypes, the list of known ones starts again.
const MOST_KNOWN: usize = 64;

/// What an array's bytes mean.
#[derive(Clone)]
pub(crate) struct Element {
    /// So many plain bytes, if there is a `record`.
    pub(crate) dtype: DType,
    record: Option<Arc<Record>>,
}

/// A type with another byte order, with fields, or with no DLPack code.
struct Record {
    descr: Py<PyAny>,
    name: String,
    fields: Vec<Field>,
}

/// A run of values of one type within an element.
#[derive(Clone, PartialEq)]
struct Field {
    offset: usize,
    bytes: usize,
    /// The name of the type, in native byte order.
    kind: String,
    /// The size of the groups of bytes that are stored in reverse, or 1.
    reversed: usize,
}

/// A stretch of each source element that goes to each destination element.
#[derive(Clone, Copy)]
pub(crate) struct Part {
    pub(crate) dst: usize,
    pub(crate) src: usize,
    pub(crate) bytes: usize,
    /// The size of the groups of bytes that are reversed on the way, or 1.
    pub(crate) reversed: usize,
}

impl From<DType> for Element {
    #[inline]
    fn from(dtype: DType) -> Self {
        Self {
            dtype,
            record: None,
        }
    }
}

impl Element {
    /// The type of a dtype of NumPy or CuPy, or of PyTorch.
    #[inline]
    pub(crate) fn of(descr: &Bound<PyAny>) -> Result<Self> {
        // No Python code runs under this lock, so no thread can lose the GIL there.
        static KNOWN: Mutex<Vec<(Py<PyAny>, Element)>> = Mutex::new(Vec::new());
        let known = || KNOWN.lock().unwrap_or_else(|error| error.into_inner());
        if let Some((_, element)) = known().iter().find(|(other, _)| other.is(descr)) {
            return Ok(element.clone());
        }
        let element = Self::parse(descr)?;
        let _forgotten = {
            let mut known = known();
            known.push((descr.clone().unbind(), element.clone()));
            (known.len() > MOST_KNOWN).then(|| std::mem::take(&mut *known))
        };
        Ok(element)
    }

    fn parse(descr: &Bound<PyAny>) -> Result<Self> {
        let name = descr.str()?.to_string();
        if let Some(name) = name.strip_prefix("torch.") {
            return Ok(name.replace("_x", "x").parse::<DType>()?.into());
        }
        let size: usize = descr.getattr("itemsize")?.extract()?;
        if descr.getattr("hasobject")?.is_truthy()? || size == 0 {
            let what = if size == 0 {
                "have no bytes"
            } else {
                "hold Python objects, which bytes cannot copy"
            };
            Err(PyTypeError::new_err(format!(
                "elements of type {name} {what}"
            )))?;
        }
        // NumPy's `float128` is the processor's long double.
        let plain = name
            .parse::<DType>()
            .ok()
            .filter(|it| it.size() == size && name != "float128");
        if let Some(dtype) = plain {
            return Ok(dtype.into());
        }
        let (descr, mut fields) = (descr.clone(), Vec::new());
        list_fields(&descr, 0, 1, &mut fields)?;
        let mut spans = Vec::from_iter(fields.iter().map(|field| (field.offset, field.bytes)));
        spans.sort_unstable();
        if spans
            .windows(2)
            .any(|pair| pair[0].0 + pair[0].1 > pair[1].0)
        {
            // Fields that share bytes are a union, which only its very type can take.
            let kind = name.clone();
            fields = vec![Field {
                offset: 0,
                bytes: size,
                kind,
                reversed: 1,
            }];
        }
        let record = Record {
            descr: descr.unbind(),
            name,
            fields,
        };
        Ok(Self {
            dtype: DType::bytes(size),
            record: Some(Arc::new(record)),
        })
    }

    /// Whether [`Element::dtype`] says all that there is to say.
    #[inline]
    pub(crate) fn is_plain(&self) -> bool {
        self.record.is_none()
    }

    /// The library's type for it, unless it has fields or no DLPack code.
    pub(crate) fn number(&self) -> Option<DType> {
        match self.record.as_ref().map(|record| &record.fields[..]) {
            None => Some(self.dtype),
            Some([field]) if field.reversed > 1 => {
                let native = field
                    .kind
                    .parse::<DType>()
                    .ok()
                    .filter(|_| field.kind != "float128")?;
                (native.size() == self.dtype.size()).then(|| native.swapped())
            }
            Some(_) => None,
        }
    }

    /// Fails unless it has a [`Element::number`].
    pub(crate) fn check_number(&self) -> PyResult<()> {
        let wrong = || {
            PyTypeError::new_err(format!(
                "expected numbers, found elements of type {}",
                self.name()
            ))
        };
        self.number().map(drop).ok_or_else(wrong)
    }

    pub(crate) fn name(&self) -> String {
        self.record
            .as_ref()
            .map_or_else(|| self.dtype.to_string(), |record| record.name.clone())
    }

    /// The same type as NumPy has it, which for bfloat16 and smaller takes `ml_dtypes`.
    pub(crate) fn descr<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        if let Some(record) = &self.record {
            return Ok(record.descr.bind(py).clone());
        }
        let name = self.dtype.to_string();
        if name.starts_with("bfloat") || name.contains('_') {
            py.import("ml_dtypes")?;
        }
        numpy_dtype(PyString::new(py, &name).as_any())
    }

    fn fields(&self) -> Vec<Field> {
        let (bytes, kind) = (self.dtype.size(), self.name());
        let whole = || {
            vec![Field {
                offset: 0,
                bytes,
                kind,
                reversed: 1,
            }]
        };
        self.record
            .as_ref()
            .map_or_else(whole, |record| record.fields.clone())
    }

    /// How to copy `src` into this type, whose fields it must have, in any place and byte order.
    /// The bytes between fields are not copied: in a view of some fields, they are the others.
    pub(crate) fn parts(&self, src: &Self) -> PyResult<Vec<Part>> {
        let (to, from) = (self.fields(), src.fields());
        let alike = |(to, from): (&Field, &Field)| (&to.kind, to.bytes) == (&from.kind, from.bytes);
        if to.len() != from.len() || !to.iter().zip(&from).all(alike) {
            let (expected, found) = (self.name(), src.name());
            return Err(PyTypeError::new_err(format!(
                "expected elements of type {expected}, found {found}"
            )));
        }
        let mut parts: Vec<Part> = Vec::new();
        for (to, from) in to.iter().zip(&from) {
            let reversed = if to.reversed == from.reversed {
                1
            } else {
                to.reversed.max(from.reversed)
            };
            let part = Part {
                dst: to.offset,
                src: from.offset,
                bytes: to.bytes,
                reversed,
            };
            match parts.last_mut() {
                Some(last)
                    if (last.dst + last.bytes, last.src + last.bytes, last.reversed)
                        == (part.dst, part.src, reversed) =>
                {
                    last.bytes += part.bytes
                }
                _ => parts.push(part),
            }
        }
        Ok(parts)
    }
}

/// `numpy.dtype(what)`.
pub(crate) fn numpy_dtype<'py>(what: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    what.py()
        .import("numpy")?
        .call_method1(intern!(what.py(), "dtype"), (what,))
}

/// Adds the fields of `count` values of `descr` in a row, from `offset` on.
fn list_fields(
    descr: &Bound<PyAny>,
    offset: usize,
    count: usize,
    fields: &mut Vec<Field>,
) -> PyResult<()> {
    let size: usize = descr.getattr("itemsize")?.extract()?;
    let (names, base) = (descr.getattr("names")?, descr.getattr("base")?);
    if !descr.getattr("subdtype")?.is_none() {
        let each = base.getattr("itemsize")?.extract::<usize>()?.max(1);
        return list_fields(&base, offset, count * size / each, fields);
    }
    if !names.is_none() {
        for (at, name) in (0..count).flat_map(|at| {
            names
                .try_iter()
                .into_iter()
                .flatten()
                .map(move |name| (at, name))
        }) {
            let field = descr.getattr("fields")?.get_item(name?)?;
            let within: usize = field.get_item(1)?.extract()?;
            list_fields(&field.get_item(0)?, offset + at * size + within, 1, fields)?;
        }
        return Ok(());
    }
    let native = descr.getattr("isnative")?.is_truthy()?;
    let (reversed, kind) = match descr.getattr("kind")?.extract()? {
        _ if native => (1, descr.str()?),
        kind => {
            let group = match kind {
                'c' => size / 2,
                'U' => 4,
                _ => size,
            };
            (group, descr.call_method1("newbyteorder", ("=",))?.str()?)
        }
    };
    let (bytes, kind) = (size * count, kind.to_string());
    fields.extend((bytes > 0).then_some(Field {
        offset,
        bytes,
        kind,
        reversed,
    }));
    Ok(())
}
