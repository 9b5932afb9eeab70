<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE scenario SYSTEM "sipp.dtd">
<!-- SIPp as a SIPREC sender. It plays call.ul, raw mu-law at 8 kHz, as one stream. -->
<scenario name="SIPREC">
  <send retrans="500"><![CDATA[
    INVITE sip:langid@[remote_ip]:[remote_port] SIP/2.0
    Via: SIP/2.0/[transport] [local_ip]:[local_port];branch=[branch]
    Max-Forwards: 70
    From: <sip:sender@[local_ip]>;tag=[pid]
    To: <sip:langid@[remote_ip]>
    Call-ID: [call_id]
    CSeq: 1 INVITE
    Contact: <sip:sender@[local_ip]:[local_port];transport=[transport]>;+sip.src
    Require: siprec
    Call-Info: <urn:emergency:uid:callid:example[pid]:centre.example>;purpose=emergency-CallId
    Content-Type: application/sdp
    Content-Length: [len]

    v=0
    o=- 1 1 IN IP[media_ip_type] [media_ip]
    s=-
    c=IN IP[media_ip_type] [media_ip]
    t=0 0
    m=audio [rtpstream_audio_port] RTP/AVP 0
    a=label:1
    a=sendonly
  ]]></send>
  <recv response="200"/>
  <send><![CDATA[
    ACK sip:langid@[remote_ip]:[remote_port] SIP/2.0
    Via: SIP/2.0/[transport] [local_ip]:[local_port];branch=[branch]
    Max-Forwards: 70
    [last_From:]
    [last_To:]
    Call-ID: [call_id]
    CSeq: 1 ACK
    Content-Length: 0
  ]]></send>
  <nop><action><exec rtp_stream="call.ul,1,0"/></action></nop>
  <pause milliseconds="11000"/>
  <send retrans="500"><![CDATA[
    BYE sip:langid@[remote_ip]:[remote_port] SIP/2.0
    Via: SIP/2.0/[transport] [local_ip]:[local_port];branch=[branch]
    Max-Forwards: 70
    [last_From:]
    [last_To:]
    Call-ID: [call_id]
    CSeq: 2 BYE
    Content-Length: 0
  ]]></send>
  <recv response="200"/>
</scenario>
