//! The 256 bits that name a value.
//!
//! | Bytes | A blob of up to 30 bytes | Other data |
//! |---|---|---|
//! | 0 to 23 | its content | the start of its BLAKE3 hash |
//! | 24 to 29 | its content, and then zeros | its size: bytes, or entries of a tree |
//! | 30 | its size | for a tree, what is left to evaluate in it |
//! | 31 | what the handle is | the same |
//!
//! A thunk is the handle of its definition with other bits in the last byte, and so is an encode.

use std::fmt;

const LITERAL_BYTES: usize = 30;
const HASH_BYTES: usize = 24;
const DETAIL: usize = 30;
const TAG: usize = 31;

const TREE: u8 = 1;
const LITERAL: u8 = 1 << 1;
const REF: u8 = 1 << 2;
const APPLICATION: u8 = 1 << 3;
const IDENTIFICATION: u8 = 2 << 3;
const SELECTION: u8 = 3 << 3;
const THUNK: u8 = 3 << 3;
const STRICT: u8 = 1 << 5;
const SHALLOW: u8 = 2 << 5;
const ENCODE: u8 = 3 << 5;

const HAS_ENCODES: u8 = 1;
const IS_LAZY: u8 = 1 << 1;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Handle([u8; Self::BYTES]);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Blob,
    Tree,
    BlobRef,
    TreeRef,
    Thunk,
    Encode,
}

/// What evaluating a thunk takes.
pub enum Style {
    Application,
    Identification,
    Selection,
}

impl Handle {
    pub const BYTES: usize = 32;

    pub fn of_blob(content: &[u8]) -> Self {
        let hashed = || Self::hashed(blake3::hash(content), content.len(), [0, 0]);
        Self::literal_of(content).unwrap_or_else(hashed)
    }

    /// `None` if the blob is too long to fit in its handle.
    pub fn literal_of(content: &[u8]) -> Option<Self> {
        let mut bytes = [0; Self::BYTES];
        bytes[..LITERAL_BYTES].get_mut(..content.len())?.copy_from_slice(content);
        (bytes[DETAIL], bytes[TAG]) = (content.len() as u8, LITERAL);
        Some(Self(bytes))
    }

    pub fn of_tree(entries: &[Self]) -> Self {
        let detail = entries.iter().fold(0, |detail, entry| detail | entry.detail_of_parent());
        Self::hashed(blake3::hash(&Self::join(entries)), entries.len(), [detail, TREE])
    }

    fn hashed(hash: blake3::Hash, size: usize, last: [u8; 2]) -> Self {
        let mut bytes = *hash.as_bytes();
        bytes[HASH_BYTES..].copy_from_slice(&(size as u64).to_le_bytes());
        bytes[DETAIL..].copy_from_slice(&last);
        Self(bytes)
    }

    fn detail_of_parent(self) -> u8 {
        match self.kind() {
            Kind::Blob => 0,
            Kind::Tree => self.0[DETAIL],
            Kind::BlobRef | Kind::TreeRef | Kind::Thunk => IS_LAZY,
            Kind::Encode => IS_LAZY | HAS_ENCODES,
        }
    }

    /// `None` unless some value could have it.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let handle = Self(bytes.try_into().ok()?);
        let (detail, tag) = (handle.0[DETAIL], handle.0[TAG]);
        let is_data = match tag & (TREE | LITERAL) {
            0 => detail == 0 && handle.size() > LITERAL_BYTES as u64,
            TREE => [0, IS_LAZY, IS_LAZY | HAS_ENCODES].contains(&detail),
            LITERAL => {
                bytes[..DETAIL].get(detail.into()..).is_some_and(|it| it.iter().all(|&it| it == 0))
            }
            _ => false,
        };
        let is_wrapped_well = match (tag & THUNK, tag & !(TREE | LITERAL | THUNK)) {
            (0, rest) => [0, REF].contains(&rest),
            (style, rest) => {
                [0, STRICT, SHALLOW].contains(&rest) && (style == IDENTIFICATION || tag & TREE != 0)
            }
        };
        (is_data && is_wrapped_well).then_some(handle)
    }

    pub fn as_bytes(&self) -> &[u8; Self::BYTES] {
        &self.0
    }

    pub fn join(handles: &[Self]) -> Vec<u8> {
        handles.iter().map(|it| it.0).collect::<Vec<_>>().into_flattened()
    }

    pub fn split(bytes: &[u8]) -> Option<Vec<Self>> {
        bytes.chunks(Self::BYTES).map(Self::from_bytes).collect()
    }

    pub fn kind(self) -> Kind {
        match (self.has(ENCODE), self.has(THUNK), self.has(REF), self.has(TREE)) {
            (true, ..) => Kind::Encode,
            (_, true, ..) => Kind::Thunk,
            (.., false, false) => Kind::Blob,
            (.., false, true) => Kind::Tree,
            (.., true, false) => Kind::BlobRef,
            (.., true, true) => Kind::TreeRef,
        }
    }

    /// Whether it is an object or a ref.
    pub fn is_data(self) -> bool {
        !self.has(THUNK)
    }

    pub fn is_object(self) -> bool {
        !self.has(THUNK | REF)
    }

    pub fn is_tree(self) -> bool {
        self.has(TREE)
    }

    pub fn is_strict(self) -> bool {
        self.has(STRICT)
    }

    /// Of a tree: whether there is an encode in it, or in the trees that it holds as objects.
    pub fn has_encodes(self) -> bool {
        self.is_tree() && self.0[DETAIL] & HAS_ENCODES != 0
    }

    /// Of a tree: whether anything in it, however deep, is not an object.
    pub fn is_lazy(self) -> bool {
        self.is_tree() && self.0[DETAIL] & IS_LAZY != 0
    }

    pub fn style(self) -> Option<Style> {
        match self.0[TAG] & THUNK {
            0 => None,
            APPLICATION => Some(Style::Application),
            IDENTIFICATION => Some(Style::Identification),
            _ => Some(Style::Selection),
        }
    }

    pub fn literal(&self) -> Option<&[u8]> {
        self.has(LITERAL).then(|| &self.0[..self.0[DETAIL].into()])
    }

    /// In bytes for a blob, and in entries for a tree.
    pub fn size(self) -> u64 {
        let mut size = [0; 8];
        size[..DETAIL - HASH_BYTES].copy_from_slice(&self.0[HASH_BYTES..DETAIL]);
        self.literal().map_or(u64::from_le_bytes(size), |content| content.len() as u64)
    }

    /// What its data takes beside the handle.
    pub fn stored_bytes(self) -> u64 {
        match (self.has(LITERAL), self.has(TREE)) {
            (true, _) => 0,
            (_, true) => self.size() * Self::BYTES as u64,
            _ => self.size(),
        }
    }

    /// The data that it refers to or is defined by. Stores know data by this.
    pub fn object(self) -> Self {
        self.tagged(self.0[TAG] & (TREE | LITERAL))
    }

    /// Data that can be named but not read. Anything else stays as it is.
    pub fn reference(self) -> Self {
        if self.is_data() { self.tagged(self.0[TAG] | REF) } else { self }
    }

    /// A thunk with the same value.
    pub fn thunk(self) -> Self {
        if self.is_data() { self.defining(IDENTIFICATION) } else { self.encoded(0) }
    }

    pub fn application(self) -> Self {
        self.defining(APPLICATION)
    }

    pub fn selection(self) -> Self {
        self.defining(SELECTION)
    }

    pub fn strict(self) -> Self {
        self.thunk().encoded(STRICT)
    }

    pub fn shallow(self) -> Self {
        self.thunk().encoded(SHALLOW)
    }

    fn defining(self, style: u8) -> Self {
        self.tagged(self.object().0[TAG] | style)
    }

    fn encoded(self, encode: u8) -> Self {
        self.tagged(self.0[TAG] & !ENCODE | encode)
    }

    fn has(self, bits: u8) -> bool {
        self.0[TAG] & bits != 0
    }

    fn tagged(mut self, tag: u8) -> Self {
        self.0[TAG] = tag;
        self
    }
}

/// For people: short, and with a small blob's content.
impl fmt::Display for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (hash, size) = (hex::encode(&self.0[..4]), self.size());
        match (self.kind(), self.style(), self.literal()) {
            (Kind::Encode, ..) if self.is_strict() => write!(f, "strict({})", self.thunk()),
            (Kind::Encode, ..) => write!(f, "shallow({})", self.thunk()),
            (_, Some(Style::Identification), _) => write!(f, "identify({})", self.object()),
            (_, Some(Style::Application), _) => write!(f, "apply#{hash}"),
            (_, Some(Style::Selection), _) => write!(f, "select#{hash}"),
            (Kind::BlobRef | Kind::TreeRef, ..) => write!(f, "ref({})", self.object()),
            (.., Some(content)) => match (str::from_utf8(content), content.try_into()) {
                (Ok(text), _) if !text.contains(char::is_control) => write!(f, "{text:?}"),
                (_, Ok(number)) => write!(f, "{}", u64::from_le_bytes(number)),
                _ => write!(f, "0x{}", hex::encode(content)),
            },
            (Kind::Tree, ..) => write!(f, "tree#{hash}[{size}]"),
            _ => write!(f, "blob#{hash}[{size}]"),
        }
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn handles() -> impl Strategy<Value = Handle> {
        let blobs = prop::collection::vec(any::<u8>(), 0..40).prop_map(|it| Handle::of_blob(&it));
        blobs.prop_recursive(4, 30, 4, |inner| {
            let trees =
                prop::collection::vec(inner.clone(), 0..4).prop_map(|it| Handle::of_tree(&it));
            let wraps = [Handle::reference, Handle::thunk, Handle::strict, Handle::shallow];
            prop_oneof![
                trees.clone(),
                trees.clone().prop_map(Handle::application),
                trees.prop_map(Handle::selection),
                (inner, 0..wraps.len()).prop_map(move |(handle, wrap)| wraps[wrap](handle)),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), ..Default::default() })]

        #[test]
        fn every_handle_is_read_back_and_keeps_its_data_when_wrapped(handle in handles()) {
            prop_assert_eq!(Handle::from_bytes(handle.as_bytes()), Some(handle));
            prop_assert_eq!(handle.strict().shallow().thunk(), handle.thunk());
            prop_assert_eq!(handle.shallow().object(), handle.object());
        }

        #[test]
        fn a_last_byte_is_accepted_only_if_wrapping_gives_it(handle in handles()) {
            let data = handle.object();
            let mut thunks = vec![data.thunk()];
            if data.is_tree() {
                thunks.extend([data.application(), data.selection()]);
            }
            let wrapped = thunks.into_iter().flat_map(|it| [it, it.strict(), it.shallow()]);
            let mut possible: Vec<_> = wrapped.chain([data, data.reference()]).collect();
            possible.sort();

            let tried = (0..=u8::MAX).filter_map(|tag| Handle::from_bytes(&data.tagged(tag).0));
            prop_assert_eq!(Vec::from_iter(tried.filter(|it| it.object() == data)), possible);
        }
    }
}
