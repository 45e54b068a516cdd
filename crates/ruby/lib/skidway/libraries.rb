# frozen_string_literal: true

require 'English'
require 'monitor'
require 'socket'

# Fluentd has these loaded, so plugins and expressions use them without a require.
{ CGI: 'cgi', URI: 'uri', Pathname: 'pathname', OpenStruct: 'ostruct', Base64: 'base64', Digest: 'digest',
  IPAddr: 'ipaddr', SecureRandom: 'securerandom', Set: 'set', YAML: 'yaml', Zlib: 'zlib', StringIO: 'stringio',
  OpenSSL: 'openssl', FileUtils: 'fileutils', Etc: 'etc', CSV: 'csv', Timeout: 'timeout', Tempfile: 'tempfile',
  Forwardable: 'forwardable', Singleton: 'singleton' }.each { |name, library| Object.autoload(name, library) }
