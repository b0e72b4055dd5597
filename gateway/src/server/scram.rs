//! The SCRAM-SHA-256 exchange.

use pgwire::api::auth::sasl::scram::{ScramSecret, ScramServerAuth};
use pgwire::error::PgWireError;
use pgwire::messages::startup::Authentication;
use scrim_auth::Verifier;
use scrim_types::{bail, error};

use crate::wire::{Body, Ending, Input, Output};

const PLAIN: &str = "SCRAM-SHA-256";
const BOUND: &str = "SCRAM-SHA-256-PLUS";

/// The last message of the exchange if the client knows the password. It is not sent, since it tells the verdict.
pub async fn exchange(
    scram: &ScramServerAuth,
    verifier: &Verifier,
    input: &mut Input,
    output: &mut Output,
) -> Result<Option<Authentication>, Ending> {
    let malformed = || error!(PROTOCOL_VIOLATION, "malformed SCRAM message");
    let offered = if scram.supports_channel_binding() { &[BOUND, PLAIN][..] } else { &[PLAIN] };
    output.send(Authentication::SASL(offered.iter().map(|&name| name.to_owned()).collect()))?;
    output.flush().await?;

    let message = input.login_message().await?;
    let mut body = Body(&message);
    let (chosen, client_first) = (body.string()?, body.value()?.ok_or_else(malformed)?);
    body.end()?;
    if !offered.iter().any(|name| name.as_bytes() == chosen) {
        bail!(PROTOCOL_VIOLATION, "client selected an invalid SASL authentication mechanism");
    } else if (chosen == BOUND.as_bytes()) != client_first.starts_with(b"p=") {
        return Err(malformed().into());
    }
    let secret = ScramSecret::Verifier {
        salt: verifier.salt.to_vec(),
        iterations: verifier.iterations.get() as usize,
        stored_key: verifier.stored_key.to_vec(),
        server_key: verifier.server_key.to_vec(),
    };
    let (server_first, waiting) =
        scram.on_client_first_message_with_secret(client_first, secret).map_err(|_| malformed())?;
    output.send(Authentication::SASLContinue(server_first.into()))?;
    output.flush().await?;

    match waiting.on_client_final_message(&input.login_message().await?) {
        Ok(server_final) => Ok(Some(Authentication::SASLFinal(server_final.into()))),
        Err(PgWireError::InvalidPassword(_)) => Ok(None),
        Err(_) => Err(malformed().into()),
    }
}
