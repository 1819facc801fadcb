//! `agent URL CANISTER SUBNET` drives tests/support/tally.wat through `ic-agent`. The working
//! folder has a PEM file for each kind of key. The Ed25519 one controls the canister.

use std::time::{Duration, SystemTime};
use std::{env, fs};

use candid::{Decode, Encode, Principal};
use ic_agent::agent::{CallResponse, RejectCode};
use ic_agent::identity::{
    AnonymousIdentity, BasicIdentity, DelegatedIdentity, Delegation, DelegationPermissions,
    Prime256v1Identity, Secp256k1Identity, SignedDelegation,
};
use ic_agent::{Agent, AgentError, Identity};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

fn main() -> Outcome {
    let [url, canister, subnet]: [String; 3] =
        env::args().skip(1).collect::<Vec<_>>().try_into().expect("three arguments");
    let tour = Tour { url, canister: canister.parse()? };
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        tour.senders().await?;
        tour.state_tree(subnet.parse()?).await?;
        tour.refusals().await
    })
}

struct Tour {
    url: String,
    canister: Principal,
}

impl Tour {
    async fn senders(&self) -> Outcome {
        let agents = [
            self.connect(AnonymousIdentity).await?,
            self.connect(controller()?).await?,
            self.connect(Secp256k1Identity::from_pem(fs::read("secp256k1.pem")?)?).await?,
            self.connect(p256()?).await?,
            self.connect(delegated(None)?).await?,
        ];
        for agent in agents {
            self.add(&agent, 1).await?;
            assert_eq!(self.whoami(&agent).await?, agent.get_principal()?);
        }
        Ok(())
    }

    async fn state_tree(&self, subnet: Principal) -> Outcome {
        let (agent, id) = (self.connect(controller()?).await?, self.canister);
        assert_eq!(agent.read_state_canister_controllers(id).await?, [agent.get_principal()?]);
        assert_eq!(agent.read_state_canister_metadata(id, "secret").await?, b"for controllers");
        assert_eq!(agent.get_subnet_by_canister(&id).await?.id(), subnet);
        assert!(agent.fetch_subnet_by_id(&subnet).await?.contains_canister(&id));
        assert!(agent.read_state_subnet_metrics(subnet).await?.num_canisters > 0);
        Ok(())
    }

    async fn refusals(&self) -> Outcome {
        let (owner, id) = (self.connect(controller()?).await?, self.canister);
        let stranger = self.connect(p256()?).await?;
        assert_eq!(status(stranger.read_state_canister_metadata(id, "secret").await), Some(403));

        let call = owner.update(&id, "refuse").with_arg(Encode!()?).sign()?;
        let answer: Result<CallResponse<_>, _> = owner.update_signed(id, call.signed_update).await;
        let Err(AgentError::CertifiedReject { reject, .. }) = answer else { panic!("{answer:?}") };
        assert_eq!(reject.reject_code, RejectCode::CanisterReject);
        assert_eq!(status(stranger.request_status_raw(&call.request_id, id).await), Some(403));

        let reader = self.connect(delegated(Some(DelegationPermissions::Queries))?).await?;
        assert_eq!(self.whoami(&reader).await?, owner.get_principal()?);
        assert!(matches!(status(self.add(&reader, 100).await), Some(400 | 403)));

        let trusting_mainnet = Agent::builder().with_url(&self.url).build()?;
        let answer = self.add(&trusting_mainnet, 0).await;
        assert!(matches!(answer, Err(AgentError::CertificateVerificationFailed())), "{answer:?}");
        Ok(())
    }

    async fn connect(&self, identity: impl Identity + 'static) -> Outcome<Agent> {
        let agent = Agent::builder().with_url(&self.url).with_identity(identity).build()?;
        agent.fetch_root_key().await?;
        Ok(agent)
    }

    async fn add(&self, agent: &Agent, amount: u64) -> Result<Vec<u8>, AgentError> {
        agent.update(&self.canister, "add").with_arg(Encode!(&amount).unwrap()).await
    }

    async fn whoami(&self, agent: &Agent) -> Outcome<Principal> {
        let reply = agent.query(&self.canister, "whoami").with_arg(Encode!()?).await?;
        Ok(Decode!(&reply, Principal)?)
    }
}

fn controller() -> Outcome<BasicIdentity> {
    Ok(BasicIdentity::from_pem(fs::read("ed25519.pem")?)?)
}

fn p256() -> Outcome<Prime256v1Identity> {
    Ok(Prime256v1Identity::from_pem(fs::read("p256.pem")?)?)
}

/// The P-256 key, speaking for the controller.
fn delegated(permissions: Option<DelegationPermissions>) -> Outcome<DelegatedIdentity> {
    let (from, to) = (controller()?, p256()?);
    let until = SystemTime::UNIX_EPOCH.elapsed()? + Duration::from_secs(600);
    let pubkey = to.public_key().expect("it is not anonymous");
    let delegation =
        Delegation { pubkey, expiration: until.as_nanos().try_into()?, targets: None, permissions };
    let signed = from.sign_delegation(&delegation)?;
    let (key, signature) = signed.public_key.zip(signed.signature).expect("it is not anonymous");
    Ok(DelegatedIdentity::new(key, Box::new(to), vec![SignedDelegation { delegation, signature }])?)
}

fn status<T>(result: Result<T, AgentError>) -> Option<u16> {
    match result {
        Err(AgentError::HttpError(refusal)) => Some(refusal.status),
        _ => None,
    }
}
