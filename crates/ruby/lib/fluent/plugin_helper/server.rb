# frozen_string_literal: true

module Fluent
  module PluginHelper
    # server_create and server_create_connection
    module Server
      include Timer
      include Configurable

      READ_SIZE = 64 << 10

      config_section :transport, param_name: :transport_config, init: true, multi: false do
        config_argument :protocol, :enum, list: %i[tcp tls], default: :tcp
        %i[cert_path private_key_path private_key_passphrase ca_path].each { |name| config_param name, default: nil }
        config_param :client_cert_auth, :bool, default: false
      end

      # The other end of a connection or a datagram, as a callback sees it.
      class Peer
        attr_reader :remote_addr, :remote_port, :callbacks
        attr_accessor :buffer
        alias remote_host remote_addr

        def initialize(socket, address)
          @socket = socket
          _, @remote_port, _, @remote_addr = address
          @callbacks = {}
          @buffer = +''
        end

        def on(event, &block)
          callbacks[event] = block
        end

        def data(&block)
          on(:data, &block)
        end

        def write(bytes)
          @socket.is_a?(UDPSocket) ? @socket.send(bytes, 0, remote_addr, remote_port) : @socket.write(bytes)
          notify(:write_complete)
        end

        def notify(event)
          callbacks[event]&.call(self)
        end

        def close
          @socket.close unless @socket.is_a?(UDPSocket)
        end
      end

      def server_create(title, port, proto: nil, bind: '0.0.0.0', **options, &block)
        return serve_datagrams(title, port, bind, options.fetch(:max_bytes, READ_SIZE), &block) if proto == :udp

        server_create_connection(title, port, proto: proto, bind: bind, **options) { |peer| peer.data(&block) }
      end

      %i[tcp udp tls].each do |proto|
        define_method("server_create_#{proto}") do |title, port, **options, &block|
          server_create(title, port, **options, proto: proto, &block)
        end
      end

      def server_create_connection(title, port, proto: nil, bind: '0.0.0.0', tls_options: nil, **, &block)
        tls = server_tls_context(tls_options || @transport_config) if (proto || @transport_config.protocol) == :tls
        listen(title, TCPServer.new(bind, port)) do |listener|
          socket = listener.accept
          ::Thread.new { serve_connection(title, socket, tls, &block) }
        end
      end

      def stop
        super.tap { @listeners&.each(&:close) }
      end

      private

      def listen(title, listener)
        (@listeners ||= []) << listener
        thread_create(title) do
          yield listener until listener.closed?
        rescue IOError
          raise if thread_current_running?
        end
      end

      def serve_datagrams(title, port, bind, max_bytes, &block)
        socket = UDPSocket.new(Addrinfo.udp(bind, port).afamily)
        socket.bind(bind, port)
        listen(title, socket) do
          bytes, address = socket.recvfrom(max_bytes)
          run_callback(title) { call_with_peer(block, bytes, Peer.new(socket, address)) }
        end
      end

      def serve_connection(title, socket, tls)
        stream = tls ? Skidway::Tls.wrap(socket, tls).accept : socket
        peer = Peer.new(stream, socket.peeraddr)
        run_callback(title) { yield peer }
        loop { receive(title, peer, stream.readpartial(READ_SIZE)) }
      rescue StandardError => e
        log.debug("a connection ended: #{e.message}")
      ensure
        socket.close
        run_callback(title) { peer&.notify(:close) }
      end

      def receive(title, peer, bytes)
        run_callback(title) { call_with_peer(peer.callbacks.fetch(:data), bytes, peer) }
      end

      def call_with_peer(callback, bytes, peer)
        callback.arity == 1 ? callback.call(bytes) : callback.call(bytes, peer)
      end

      def server_tls_context(options)
        raise ConfigError, 'TLS needs cert_path and private_key_path' unless options[:cert_path]

        context = Skidway::Tls.context(options)
        checks = OpenSSL::SSL::VERIFY_PEER | OpenSSL::SSL::VERIFY_FAIL_IF_NO_PEER_CERT
        context.ca_file = options[:ca_path]
        context.verify_mode = options[:client_cert_auth] ? checks : OpenSSL::SSL::VERIFY_NONE
        context
      end
    end
  end
end
