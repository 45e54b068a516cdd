use skidway_net::{ClientTls, Connector};
use skidway_options::{OptionValue, Reported, Secret, options};
use skidway_plugin::Build;

use crate::variables::Variables;
use crate::{Endpoint, Region, Role, Route, Signer, Source};

options! {
    pub struct AwsAuthOptions {
        /// Whether requests are signed for AWS, with credentials from the standard chain.
        "aws_auth" => enabled: bool = "off",
        /// The service's region. Without it, `AWS_REGION`.
        "aws_region" => region: Option<String>,
        /// The service's name in signatures, such as `es`, `aoss`, `osis` or `execute-api`.
        "aws_service" | "aws_service_name" => service: Option<String>,
        /// The profile in the shared config and credentials files.
        "aws_profile" => profile: Option<String>,
        /// A role to assume with the credentials that are found.
        "aws_role_arn" => role_arn: Option<String>,
        /// The external id that the role asks for.
        "aws_external_id" => external_id: Option<Secret>,
        /// Where STS is, if not at its region's endpoint.
        "aws_sts_endpoint" => sts_endpoint: Option<String>,
    }
}

impl AwsAuthOptions {
    /// `None` if it is off. Without a `usual_service`, the config must name one. Requests to STS share the `net.*`
    /// options and the proxy of `output`.
    pub fn lower(
        &self,
        build: &mut Build<'_>,
        output: &Connector,
        usual_service: Option<&str>,
    ) -> Result<Option<Signer>, Reported> {
        if !self.enabled {
            return Ok(None);
        }
        let service = written(&self.service).or(usual_service);
        let service = service.ok_or_else(|| build.error_at("aws_auth", "`aws_auth` needs `aws_service`"))?;
        let region = parsed(build, "aws_region", &self.region)?.or_else(Region::from_environment);
        let region = region.ok_or_else(|| build.error_at("aws_auth", "`aws_auth` needs `aws_region`"))?;
        let endpoint: Option<Endpoint> = parsed(build, "aws_sts_endpoint", &self.sts_endpoint)?;
        // The output's own authorities would not vouch for AWS's STS.
        let own = output.tls.as_ref().filter(|_| endpoint.is_some()).and_then(|tls| tls.authorities.clone());
        let own = own.filter(|own| !own.files.is_empty() || own.folder.is_some());
        let tls = ClientTls {
            authorities: own.or_else(|| Some(Variables::of_process().authorities())),
            ..ClientTls::default()
        };
        let route = Route { tls, net: output.net.clone(), proxy: output.proxy.clone() };
        let role = written(&self.role_arn).map(|arn| Role { external_id: self.external_id.clone(), ..Role::new(arn) });
        let source = Source::standard(written(&self.profile), endpoint, role);
        Ok(Some(Signer::new(service, region, source, route).logging_to(&build.instance.log)))
    }
}

/// A variable that isn't set leaves an empty value.
fn written(value: &Option<String>) -> Option<&str> {
    value.as_deref().filter(|text| !text.is_empty())
}

fn parsed<T: OptionValue>(build: &mut Build<'_>, key: &str, value: &Option<String>) -> Result<Option<T>, Reported> {
    written(value).map(T::parse).transpose().map_err(|why| build.error_at(key, format!("bad `{key}`: {why}")))
}
