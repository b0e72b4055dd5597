//! Reads a secret from HashiCorp Vault or OpenBao.

use reqwest::redirect::Policy;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use scrim_catalog::{Tls, TlsMode, VaultRequest};

use crate::tls::client_config;

const MAX_REPLY_BYTES: usize = 1 << 20;

/// Blocks, on a thread of its own, since a project is opened both inside and outside a runtime.
pub fn read_vault_secret(request: &VaultRequest) -> Result<String, String> {
    let run = || {
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(|error| error.to_string())?
            .block_on(get(request))
    };
    std::thread::scope(|scope| scope.spawn(run).join()).map_err(|_| "the request failed")?
}

async fn get(request: &VaultRequest) -> Result<String, String> {
    let mode = if request.verifies_certificate { TlsMode::VerifyFull } else { TlsMode::Require };
    let tls = Tls { mode, root_certificate: request.certificate_file.clone(), ..Tls::default() };
    let inline = request.certificate_text.iter().flat_map(|text| CertificateDer::pem_slice_iter(text.as_bytes()));
    let inline = inline.collect::<Result<_, _>>().map_err(|_| "its pemString is not a certificate")?;
    // A redirect would take the token to another address.
    let builder =
        reqwest::Client::builder().tls_backend_preconfigured(client_config(&tls, inline)?).redirect(Policy::none());
    let mut call = builder
        .timeout(request.timeout)
        .build()
        .map_err(reason)?
        .get(request.url.expose())
        .header("X-Vault-Token", request.token.expose());
    call = request.namespace.iter().fold(call, |call, namespace| call.header("X-Vault-Namespace", namespace));
    let (mut reply, mut body) = (call.send().await.map_err(reason)?, Vec::new());
    if !reply.status().is_success() {
        return Err(format!("it answered {}", reply.status()));
    }
    while let Some(chunk) = reply.chunk().await.map_err(reason)? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_REPLY_BYTES {
            return Err("its reply is larger than 1 MiB".into());
        }
    }
    String::from_utf8(body).map_err(|_| "its reply is not text".into())
}

fn reason(error: reqwest::Error) -> &'static str {
    match error {
        _ if error.is_timeout() => "it did not answer in time",
        _ if error.is_builder() => "its address or token is malformed",
        _ => "it cannot be reached, or its certificate is not trusted",
    }
}
