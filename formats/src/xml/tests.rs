//! Paths over a small document, streamed and held whole.

use super::*;

const SHOP: &str = r#"<shop id="s" xmlns:x="u"><order no="1"><line n="1">a &amp; b</line><line n="2"><x:note>c</x:note><![CDATA[<d>]]></line>
<to>Ann</to></order><order no="2" rush="y"><to>Bo</to><line n="3"/><box><line n="4">e</line></box></order><day>mon</day></shop>"#;

fn extraction(rows: &str, fields: &[&str]) -> XmlExtraction {
    let field = |path: &&str| XmlField::new(path.trim_start_matches("xml "), path.starts_with("xml ")).unwrap();
    XmlExtraction::new(rows, fields.iter().map(field).collect(), true).unwrap()
}

fn rows(extraction: &XmlExtraction, document: &[u8]) -> Result<String> {
    let (mut rows, wanted) = (Vec::new(), Vec::from_iter(0..extraction.fields.len()));
    extraction.read_bytes(document, Encoding::UTF_8, &wanted, |texts| {
        rows.push(texts.join("|"));
        Ok(())
    })?;
    Ok(rows.join(" / "))
}

#[test]
fn streaming_gives_what_the_whole_document_gives() {
    use Hold::{AtDepth, Passing};
    for (path, fields, hold, expected) in [
        ("/shop/order/line", &["@n", ".", "../../@id"][..], AtDepth(3), "1|a & b|s / 2|c<d>|s / 3||s"),
        ("/shop/order/line", &["../to", "count(../line)"], AtDepth(2), "Ann|2 / Ann|2 / Bo|1"),
        ("/shop/order[@rush]/line", &["@n", "/shop/day"], AtDepth(0), "3|mon"),
        ("/shop/order[to = 'Ann']/line[last()]", &["xml x:note", "text()"], AtDepth(2), "<x:note>c</x:note>|<d>"),
        ("/shop/order[2]", &["concat(@no, '-', translate(to, 'o', 'O'))"], AtDepth(1), "2-BO"),
        (
            "//line[@n > 2]",
            &["@n * 2", "ancestor::order/@no", "name(..)"],
            Passing(Test::Name("line".into())),
            "6|2|order / 8|2|box",
        ),
        ("/shop//line", &["preceding-sibling::*[1]/@n"], AtDepth(1), " / 1 /  / "),
        ("/shop/order/line/..", &["@no"], AtDepth(2), "1 / 2"),
        ("(//to | //day)[position() > 1]", &["substring(., 2)"], AtDepth(0), "o / on"),
    ] {
        let streamed = extraction(path, fields);
        assert_eq!(streamed.hold, hold, "{path}");
        assert_eq!(rows(&streamed, SHOP.as_bytes()).unwrap(), expected, "{path}");
        assert_eq!(rows(&XmlExtraction { hold: AtDepth(0), ..streamed }, SHOP.as_bytes()).unwrap(), expected, "{path}");
    }
}

#[test]
fn a_document_is_read_in_the_encoding_that_it_declares() {
    let utf16 = "\u{feff}<?xml version='1.0' encoding='UTF-16'?><a>é\r\n</a>".encode_utf16().flat_map(u16::to_be_bytes);
    for document in [
        &b"<?xml version='1.0' encoding='ISO-8859-1'?><a>\xe9\n</a>"[..],
        &Vec::from_iter(utf16),
        "\u{feff}<a>é\n</a>".as_bytes(),
    ] {
        assert_eq!(rows(&extraction("/a", &["."]), document).unwrap(), "é\n");
    }
}

#[test]
fn a_bad_document_fails_and_is_not_quoted() {
    let deep = "<secret>".repeat(100_000);
    let entity = "<!DOCTYPE a [<!ENTITY secret SYSTEM 'secret.txt'>]><a>&secret;</a>";
    for document in
        ["", "<secret>", "<a></secret>", "<a/><secret/>", "<a/>secret", "secret", "<a secret/>", entity, &deep]
    {
        let error = rows(&extraction("/a", &["."]), document.as_bytes()).unwrap_err();
        assert!(error.message.starts_with("the document is not valid XML") && !error.message.contains("secret"));
    }
}

#[test]
fn a_path_that_cannot_be_followed_is_refused() {
    for path in ["", "a[", "a/", "following::a", "document('x')", "count()", "$x", &"(".repeat(4000)] {
        assert!(XmlField::new(path, false).is_err(), "{path}");
    }
}
