# frozen_string_literal: true

module Skidway
  # What the server and socket helpers share of TLS.
  module Tls
    def self.wrap(socket, context)
      OpenSSL::SSL::SSLSocket.new(socket, context).tap { |stream| stream.sync_close = true }
    end

    # A context with the certificate and key that the options name, if they do.
    def self.context(options)
      context = OpenSSL::SSL::SSLContext.new
      context.min_version = OpenSSL::SSL::TLS1_2_VERSION
      return context unless options[:cert_path]

      texts = File.read(options[:cert_path]).scan(/-+BEGIN CERTIFICATE.+?END CERTIFICATE-+/m)
      own, *chain = texts.map { |text| OpenSSL::X509::Certificate.new(text) }
      key = OpenSSL::PKey.read(File.read(options[:private_key_path]), options[:private_key_passphrase].to_s)
      context.add_certificate(own, key, chain)
    end
  end
end
