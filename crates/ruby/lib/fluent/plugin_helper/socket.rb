# frozen_string_literal: true

module Fluent
  module PluginHelper
    # socket_create and its kin. With a block, each closes the socket after it.
    module Socket
      def socket_create(proto, host, port, options = {}, &block)
        send("socket_create_#{proto}", host, port, **options, &block)
      end

      def socket_create_tcp(host, port, connect_timeout: nil, **, &block)
        socket = ::Socket.tcp(host, port, connect_timeout: connect_timeout)
        socket.autoclose = false
        lend_socket(TCPSocket.for_fd(socket.fileno), &block)
      end

      def socket_create_udp(host, port, connect: false, **, &block)
        socket = UDPSocket.new(Addrinfo.udp(host, port).afamily)
        socket.connect(host, port) if connect
        lend_socket(socket, &block)
      end

      def socket_create_tls(host, port, fqdn: nil, **options, &block)
        socket = Skidway::Tls.wrap(socket_create_tcp(host, port, **options), socket_tls_context(options))
        socket.hostname = fqdn || host
        lend_socket(socket.connect, &block)
      end

      private

      def socket_tls_context(options)
        context = Skidway::Tls.context(options)
        return context if options[:insecure]

        context.verify_mode = OpenSSL::SSL::VERIFY_PEER
        context.verify_hostname = options.fetch(:verify_fqdn, true)
        context.cert_store = OpenSSL::X509::Store.new
        context.cert_store.set_default_paths if options.fetch(:enable_system_cert_store, true)
        Array(options[:cert_paths]).each { |path| context.cert_store.add_file(path) }
        context
      end

      def lend_socket(socket)
        block_given? ? yield(socket) : socket
      ensure
        socket.close if block_given?
      end
    end
  end
end
