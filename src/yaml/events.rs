//! A safe interface to libyaml's event parser. This is the crate's only `unsafe` code.

use std::ffi::CStr;
use std::marker::PhantomData;
use std::mem::MaybeUninit;

#[allow(clippy::unsafe_removed_from_name, reason = "each call is in an `unsafe` block")]
use libyaml_rs as sys;

pub(super) enum Event<'a> {
    Scalar {
        text: &'a str,
        is_plain: bool,
        properties: Properties<'a>,
    },
    Alias(&'a str),
    ListStart(Properties<'a>),
    MapStart(Properties<'a>),
    CollectionEnd,
    /// The start of the stream, or the start or end of a document.
    Boundary,
    StreamEnd,
}

pub(super) struct Properties<'a> {
    pub anchor: Option<&'a str>,
    pub tag: Option<&'a str>,
}

/// How a scalar is written.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    Plain,
    DoubleQuoted,
    /// Any other style, or an event that is not a scalar.
    Other,
}

pub(super) struct SyntaxError {
    pub problem: String,
    pub offset: usize,
    /// What was being read, and where that began.
    pub context: Option<(String, usize)>,
}

pub(super) struct Parser<'input> {
    /// A raw pointer, because the parser points to itself and a `Box` would claim to be its only
    /// owner.
    parser: *mut sys::yaml_parser_t,
    /// The last event, which owns the text that [`Event`] borrows.
    event: Option<sys::yaml_event_t>,
    input: PhantomData<&'input str>,
}

impl<'input> Parser<'input> {
    pub(super) fn new(input: &'input str) -> Self {
        let parser = Box::into_raw(Box::<sys::yaml_parser_t>::new_uninit()).cast();
        // SAFETY: `parser` is writable, and stays in place until `drop`. Initialising cannot fail,
        // as the port aborts when memory runs out. `input` outlives the parser.
        unsafe {
            assert!(sys::yaml_parser_initialize(parser).ok);
            sys::yaml_parser_set_encoding(parser, sys::YAML_UTF8_ENCODING);
            sys::yaml_parser_set_input_string(parser, input.as_ptr(), input.len() as u64);
        }
        Parser { parser, event: None, input: PhantomData }
    }

    /// The next event and the byte offset where it starts.
    pub(super) fn next(&mut self) -> Result<(Event<'_>, usize), SyntaxError> {
        self.free_event();
        let mut event = MaybeUninit::uninit();
        // SAFETY: the parser is initialised, and fills in the event when it succeeds. `type_` says
        // which field of the union is set. Its strings live until `free_event`, which needs
        // `&mut self` and so ends the borrow.
        unsafe {
            if sys::yaml_parser_parse(self.parser, event.as_mut_ptr()).fail {
                return Err(self.error());
            }
            let event = self.event.insert(event.assume_init());
            let data = &event.data;
            let properties = |anchor, tag| Properties { anchor: text(anchor), tag: text(tag) };
            let converted = match event.type_ {
                sys::YAML_SCALAR_EVENT => {
                    let scalar = data.scalar;
                    let bytes = std::slice::from_raw_parts(scalar.value, scalar.length as usize);
                    let properties = properties(scalar.anchor, scalar.tag);
                    // libyaml's flag is Salt's rule for the tag `!`, but is never set for another.
                    let is_plain = match properties.tag {
                        None | Some("!") => scalar.plain_implicit,
                        Some(_) => scalar.style == sys::YAML_PLAIN_SCALAR_STYLE,
                    };
                    Event::Scalar {
                        // The input is UTF-8, and libyaml refuses escapes that are no character.
                        text: std::str::from_utf8_unchecked(bytes),
                        is_plain,
                        properties,
                    }
                }
                sys::YAML_ALIAS_EVENT => Event::Alias(text(data.alias.anchor).unwrap_or_default()),
                sys::YAML_SEQUENCE_START_EVENT => Event::ListStart(properties(
                    data.sequence_start.anchor,
                    data.sequence_start.tag,
                )),
                sys::YAML_MAPPING_START_EVENT => {
                    Event::MapStart(properties(data.mapping_start.anchor, data.mapping_start.tag))
                }
                sys::YAML_SEQUENCE_END_EVENT | sys::YAML_MAPPING_END_EVENT => Event::CollectionEnd,
                sys::YAML_STREAM_END_EVENT | sys::YAML_NO_EVENT => Event::StreamEnd,
                _ => Event::Boundary,
            };
            Ok((converted, event.start_mark.index as usize))
        }
    }

    /// The byte offset where the last event ends, and its style.
    pub(super) fn last_extent(&self) -> (usize, Style) {
        let Some(event) = &self.event else { return (0, Style::Other) };
        if event.type_ != sys::YAML_SCALAR_EVENT {
            return (event.end_mark.index as usize, Style::Other);
        }
        // SAFETY: `type_` says which field of the union is set.
        let style = match unsafe { event.data.scalar.style } {
            sys::YAML_PLAIN_SCALAR_STYLE => Style::Plain,
            sys::YAML_DOUBLE_QUOTED_SCALAR_STYLE => Style::DoubleQuoted,
            _ => Style::Other,
        };
        (event.end_mark.index as usize, style)
    }

    fn error(&self) -> SyntaxError {
        // SAFETY: the parser is initialised, and its messages are null or static strings.
        unsafe {
            let parser = &*self.parser;
            let offset = match parser.error {
                sys::YAML_READER_ERROR => parser.problem_offset,
                _ => parser.problem_mark.index,
            };
            SyntaxError {
                problem: text(parser.problem.cast()).unwrap_or("unreadable input").to_owned(),
                offset: offset as usize,
                context: text(parser.context.cast())
                    .map(|context| (context.to_owned(), parser.context_mark.index as usize)),
            }
        }
    }

    fn free_event(&mut self) {
        if let Some(mut event) = self.event.take() {
            // SAFETY: the event came from the parser, and `take` keeps it from being freed twice.
            unsafe { sys::yaml_event_delete(&mut event) }
        }
    }
}

impl Drop for Parser<'_> {
    fn drop(&mut self) {
        self.free_event();
        // SAFETY: `parser` is the initialised allocation from `new`, and is not used again.
        unsafe {
            sys::yaml_parser_delete(self.parser);
            drop(Box::from_raw(self.parser.cast::<MaybeUninit<sys::yaml_parser_t>>()));
        }
    }
}

/// # Safety
/// `pointer` is null, or a NUL-terminated string that lives for `'a`.
unsafe fn text<'a>(pointer: *const u8) -> Option<&'a str> {
    // SAFETY: promised by the caller. A tag's `%` escapes can spell invalid UTF-8.
    (!pointer.is_null())
        .then(|| unsafe { CStr::from_ptr(pointer.cast()) }.to_str().unwrap_or("\u{fffd}"))
}
