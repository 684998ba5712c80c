//! Writes one JSON string, which is most of the work of printing a fleet.
//!
//! Nearly all are short and need no escape. Those are checked and copied as four pieces of a fixed
//! size that may overlap, since a loop or `memcpy` would branch on a length that cannot be predicted.

const LONGEST_SHORT: usize = 32;

#[inline(always)]
pub(crate) fn write_string(out: &mut Vec<u8>, text: &str) {
    let (bytes, start) = (text.as_bytes(), out.len());
    let length = bytes.len();
    let is_written = match length {
        4..=16 => {
            let inner = length / 8 * 4;
            write_pieces::<4>(out, bytes, [0, inner, length - 4 - inner, length - 4])
        }
        17..=LONGEST_SHORT => write_pieces::<8>(out, bytes, [0, 8, length - 16, length - 8]),
        _ => false,
    };
    if !is_written {
        out.truncate(start);
        write_any(out, text);
    }
}

/// Writes a short string, or returns `false` if it needs an escape.
#[inline(always)]
fn write_pieces<const SIZE: usize>(out: &mut Vec<u8>, bytes: &[u8], offsets: [usize; 4]) -> bool {
    let start = out.len();
    out.extend_from_slice(&[b'"'; LONGEST_SHORT + 2]);
    let between_quotes = &mut out[start + 1..][..bytes.len()];
    let mut pieces = [[0; SIZE]; 4];
    for (piece, offset) in pieces.iter_mut().zip(offsets) {
        piece.copy_from_slice(&bytes[offset..offset + SIZE]);
        between_quotes[offset..offset + SIZE].copy_from_slice(piece);
    }
    out.truncate(start + bytes.len() + 2);
    let words = pieces.as_flattened().as_chunks().0;
    words.iter().fold(0, |any, word| any | escapes_in(u64::from_ne_bytes(*word))) == 0
}

/// Returns a number other than zero if one of the eight bytes needs an escape.
#[inline(always)]
fn escapes_in(word: u64) -> u64 {
    let each = |byte: u8| u64::from_ne_bytes([byte; 8]);
    // Flipping one bit moves `"` right behind the control characters. A byte that is too small
    // for the subtraction gets its top bit set.
    let control_or_quote = (word ^ each(0x02)).wrapping_sub(each(0x21));
    let backslash = (word ^ each(b'\\')).wrapping_sub(each(1));
    (control_or_quote | backslash) & !word & each(0x80)
}

#[inline(never)]
fn write_any(out: &mut Vec<u8>, text: &str) {
    if text.bytes().fold(false, |any, byte| any | matches!(byte, ..b' ' | b'"' | b'\\')) {
        return serde_json::to_writer(out, text).expect("a vector takes all that is written");
    }
    out.push(b'"');
    out.extend_from_slice(text.as_bytes());
    out.push(b'"');
}

#[test]
fn any_character_in_any_place_is_written_as_serde_json_does() {
    for length in 0..2 * LONGEST_SHORT {
        for (special, place) in (0..=length).flat_map(|at| "\"\\\n\0\x1f é".chars().zip([at; 7])) {
            let mut text: String = ('a'..='z').cycle().take(length).collect();
            text.insert(place, special);
            let mut out = b"before".to_vec();
            write_string(&mut out, &text);
            assert_eq!(out, format!("before{}", serde_json::json!(text)).as_bytes());
        }
    }
}
