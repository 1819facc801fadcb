//! Certified responses. One node answers a query, so a gateway passes on only what the whole
//! subnet has signed: a hash tree of all the responses, whose root is the certified data.

use std::cell::RefCell;
use std::collections::BTreeMap;

use ic_http_certification::utils::add_v2_certificate_header;
use ic_http_certification::{
    CERTIFICATE_EXPRESSION_HEADER_NAME, DefaultCelBuilder, DefaultResponseCertification,
    HttpCertification, HttpCertificationPath, HttpCertificationTree, HttpCertificationTreeEntry,
    HttpResponse, StatusCode,
};

/// As a wildcard, it matches every path that has no response of its own.
const ANY_OTHER: &str = "";

#[derive(Default)]
struct Site {
    tree: HttpCertificationTree,
    pages: BTreeMap<String, (HttpResponse<'static>, HttpCertificationTreeEntry<'static>)>,
}

thread_local! {
    static SITE: RefCell<Site> = RefCell::default();
}

/// Serves `body` at `path`, in place of what was there.
pub fn publish(path: &str, content_type: &str, body: &[u8]) {
    let place = HttpCertificationPath::exact(path.to_owned());
    certify(path, place, StatusCode::OK, content_type, body);
}

pub fn publish_not_found() {
    let place = HttpCertificationPath::wildcard(ANY_OTHER);
    certify(
        ANY_OTHER,
        place,
        StatusCode::NOT_FOUND,
        "text/plain",
        b"Not found",
    );
}

/// The response for `path`, with its proof.
pub fn respond(path: &str) -> HttpResponse<'static> {
    let certificate = ic_cdk::api::data_certificate().expect("only a query call has a certificate");
    SITE.with_borrow(|site| {
        let (response, entry) = site.pages.get(path).unwrap_or(&site.pages[ANY_OTHER]);
        let witness = site
            .tree
            .witness(entry, path)
            .expect("the entry is for this path");
        let mut response = response.clone();
        add_v2_certificate_header(
            &certificate,
            &mut response,
            &witness,
            &entry.path.to_expr_path(),
        );
        response
    })
}

fn certify(
    path: &str,
    place: HttpCertificationPath<'static>,
    status: StatusCode,
    content_type: &str,
    body: &[u8],
) {
    let every_header = DefaultResponseCertification::response_header_exclusions(vec![]);
    let expression = DefaultCelBuilder::response_only_certification()
        .with_response_certification(every_header)
        .build();
    let response = HttpResponse::builder()
        .with_status_code(status)
        .with_headers(vec![
            ("content-type".into(), content_type.into()),
            ("cache-control".into(), "no-cache".into()),
            (
                CERTIFICATE_EXPRESSION_HEADER_NAME.into(),
                expression.to_string(),
            ),
        ])
        .with_body(body.to_vec())
        .build();
    let certification = HttpCertification::response_only(&expression, &response, None)
        .expect("the response names its expression");
    let entry = HttpCertificationTreeEntry::new(place, certification);

    SITE.with_borrow_mut(|site| {
        // Left in the tree, the old response would still pass for true.
        if let Some((_, old)) = site.pages.insert(path.into(), (response, entry.clone())) {
            site.tree.delete(&old);
        }
        site.tree.insert(&entry);
        ic_cdk::api::certified_data_set(site.tree.root_hash());
    });
}
