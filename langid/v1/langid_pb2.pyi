from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Encoding(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ENCODING_UNSPECIFIED: _ClassVar[Encoding]
    ENCODING_LINEAR16: _ClassVar[Encoding]
    ENCODING_MULAW: _ClassVar[Encoding]
    ENCODING_ALAW: _ClassVar[Encoding]

class Outcome(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    OUTCOME_UNSPECIFIED: _ClassVar[Outcome]
    OUTCOME_IDENTIFIED: _ClassVar[Outcome]
    OUTCOME_UNDECIDED: _ClassVar[Outcome]
    OUTCOME_OTHER_LANGUAGE: _ClassVar[Outcome]
    OUTCOME_NO_SPEECH: _ClassVar[Outcome]

class EndReason(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    END_REASON_UNSPECIFIED: _ClassVar[EndReason]
    END_REASON_DECIDED: _ClassVar[EndReason]
    END_REASON_HUNG_UP: _ClassVar[EndReason]
    END_REASON_SPEECH_LIMIT: _ClassVar[EndReason]
    END_REASON_WAIT_LIMIT: _ClassVar[EndReason]
    END_REASON_STREAM_LIMIT: _ClassVar[EndReason]
    END_REASON_IDLE: _ClassVar[EndReason]
    END_REASON_STOPPING: _ClassVar[EndReason]

class Verdict(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    VERDICT_UNSPECIFIED: _ClassVar[Verdict]
    VERDICT_RIGHT: _ClassVar[Verdict]
    VERDICT_WRONG: _ClassVar[Verdict]
    VERDICT_UNDECIDED: _ClassVar[Verdict]
ENCODING_UNSPECIFIED: Encoding
ENCODING_LINEAR16: Encoding
ENCODING_MULAW: Encoding
ENCODING_ALAW: Encoding
OUTCOME_UNSPECIFIED: Outcome
OUTCOME_IDENTIFIED: Outcome
OUTCOME_UNDECIDED: Outcome
OUTCOME_OTHER_LANGUAGE: Outcome
OUTCOME_NO_SPEECH: Outcome
END_REASON_UNSPECIFIED: EndReason
END_REASON_DECIDED: EndReason
END_REASON_HUNG_UP: EndReason
END_REASON_SPEECH_LIMIT: EndReason
END_REASON_WAIT_LIMIT: EndReason
END_REASON_STREAM_LIMIT: EndReason
END_REASON_IDLE: EndReason
END_REASON_STOPPING: EndReason
VERDICT_UNSPECIFIED: Verdict
VERDICT_RIGHT: Verdict
VERDICT_WRONG: Verdict
VERDICT_UNDECIDED: Verdict

class StreamIdentifyRequest(_message.Message):
    __slots__ = ("config", "audio")
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    AUDIO_FIELD_NUMBER: _ClassVar[int]
    config: CallConfig
    audio: bytes
    def __init__(self, config: _Optional[_Union[CallConfig, _Mapping]] = ..., audio: _Optional[bytes] = ...) -> None: ...

class StreamIdentifyResponse(_message.Message):
    __slots__ = ("result",)
    RESULT_FIELD_NUMBER: _ClassVar[int]
    result: Result
    def __init__(self, result: _Optional[_Union[Result, _Mapping]] = ...) -> None: ...

class CallConfig(_message.Message):
    __slots__ = ("call_id", "encoding", "sample_rate_hertz", "candidates", "profile", "keep_listening", "max_speech_seconds", "max_wait_seconds", "top", "channel_count", "caller_channel")
    CALL_ID_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_RATE_HERTZ_FIELD_NUMBER: _ClassVar[int]
    CANDIDATES_FIELD_NUMBER: _ClassVar[int]
    PROFILE_FIELD_NUMBER: _ClassVar[int]
    KEEP_LISTENING_FIELD_NUMBER: _ClassVar[int]
    MAX_SPEECH_SECONDS_FIELD_NUMBER: _ClassVar[int]
    MAX_WAIT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    TOP_FIELD_NUMBER: _ClassVar[int]
    CHANNEL_COUNT_FIELD_NUMBER: _ClassVar[int]
    CALLER_CHANNEL_FIELD_NUMBER: _ClassVar[int]
    call_id: str
    encoding: Encoding
    sample_rate_hertz: int
    candidates: _containers.RepeatedScalarFieldContainer[str]
    profile: str
    keep_listening: bool
    max_speech_seconds: float
    max_wait_seconds: float
    top: int
    channel_count: int
    caller_channel: int
    def __init__(self, call_id: _Optional[str] = ..., encoding: _Optional[_Union[Encoding, str]] = ..., sample_rate_hertz: _Optional[int] = ..., candidates: _Optional[_Iterable[str]] = ..., profile: _Optional[str] = ..., keep_listening: _Optional[bool] = ..., max_speech_seconds: _Optional[float] = ..., max_wait_seconds: _Optional[float] = ..., top: _Optional[int] = ..., channel_count: _Optional[int] = ..., caller_channel: _Optional[int] = ...) -> None: ...

class Result(_message.Message):
    __slots__ = ("call_id", "outcome", "is_final", "language", "confidence", "ranking", "speech_seconds", "audio_seconds", "votes", "model", "group", "is_local", "message", "vote_languages", "identified_after_seconds", "end_reason", "profile", "group_languages")
    CALL_ID_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    IS_FINAL_FIELD_NUMBER: _ClassVar[int]
    LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    RANKING_FIELD_NUMBER: _ClassVar[int]
    SPEECH_SECONDS_FIELD_NUMBER: _ClassVar[int]
    AUDIO_SECONDS_FIELD_NUMBER: _ClassVar[int]
    VOTES_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    IS_LOCAL_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    VOTE_LANGUAGES_FIELD_NUMBER: _ClassVar[int]
    IDENTIFIED_AFTER_SECONDS_FIELD_NUMBER: _ClassVar[int]
    END_REASON_FIELD_NUMBER: _ClassVar[int]
    PROFILE_FIELD_NUMBER: _ClassVar[int]
    GROUP_LANGUAGES_FIELD_NUMBER: _ClassVar[int]
    call_id: str
    outcome: Outcome
    is_final: bool
    language: str
    confidence: float
    ranking: _containers.RepeatedCompositeFieldContainer[RankedLanguage]
    speech_seconds: float
    audio_seconds: float
    votes: int
    model: str
    group: str
    is_local: bool
    message: str
    vote_languages: _containers.RepeatedScalarFieldContainer[str]
    identified_after_seconds: float
    end_reason: EndReason
    profile: str
    group_languages: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, call_id: _Optional[str] = ..., outcome: _Optional[_Union[Outcome, str]] = ..., is_final: _Optional[bool] = ..., language: _Optional[str] = ..., confidence: _Optional[float] = ..., ranking: _Optional[_Iterable[_Union[RankedLanguage, _Mapping]]] = ..., speech_seconds: _Optional[float] = ..., audio_seconds: _Optional[float] = ..., votes: _Optional[int] = ..., model: _Optional[str] = ..., group: _Optional[str] = ..., is_local: _Optional[bool] = ..., message: _Optional[str] = ..., vote_languages: _Optional[_Iterable[str]] = ..., identified_after_seconds: _Optional[float] = ..., end_reason: _Optional[_Union[EndReason, str]] = ..., profile: _Optional[str] = ..., group_languages: _Optional[_Iterable[str]] = ...) -> None: ...

class RankedLanguage(_message.Message):
    __slots__ = ("language", "probability")
    LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    language: str
    probability: float
    def __init__(self, language: _Optional[str] = ..., probability: _Optional[float] = ...) -> None: ...

class IdentifyRequest(_message.Message):
    __slots__ = ("audio", "file_name", "channel", "call_id", "candidates", "profile", "top", "speech_seconds")
    AUDIO_FIELD_NUMBER: _ClassVar[int]
    FILE_NAME_FIELD_NUMBER: _ClassVar[int]
    CHANNEL_FIELD_NUMBER: _ClassVar[int]
    CALL_ID_FIELD_NUMBER: _ClassVar[int]
    CANDIDATES_FIELD_NUMBER: _ClassVar[int]
    PROFILE_FIELD_NUMBER: _ClassVar[int]
    TOP_FIELD_NUMBER: _ClassVar[int]
    SPEECH_SECONDS_FIELD_NUMBER: _ClassVar[int]
    audio: bytes
    file_name: str
    channel: int
    call_id: str
    candidates: _containers.RepeatedScalarFieldContainer[str]
    profile: str
    top: int
    speech_seconds: float
    def __init__(self, audio: _Optional[bytes] = ..., file_name: _Optional[str] = ..., channel: _Optional[int] = ..., call_id: _Optional[str] = ..., candidates: _Optional[_Iterable[str]] = ..., profile: _Optional[str] = ..., top: _Optional[int] = ..., speech_seconds: _Optional[float] = ...) -> None: ...

class IdentifyResponse(_message.Message):
    __slots__ = ("result",)
    RESULT_FIELD_NUMBER: _ClassVar[int]
    result: Result
    def __init__(self, result: _Optional[_Union[Result, _Mapping]] = ...) -> None: ...

class ConfirmLanguageRequest(_message.Message):
    __slots__ = ("result", "language")
    RESULT_FIELD_NUMBER: _ClassVar[int]
    LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    result: Result
    language: str
    def __init__(self, result: _Optional[_Union[Result, _Mapping]] = ..., language: _Optional[str] = ...) -> None: ...

class ConfirmLanguageResponse(_message.Message):
    __slots__ = ("verdict", "language")
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    verdict: Verdict
    language: str
    def __init__(self, verdict: _Optional[_Union[Verdict, str]] = ..., language: _Optional[str] = ...) -> None: ...

class ListLanguagesRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListLanguagesResponse(_message.Message):
    __slots__ = ("languages", "model", "fingerprint")
    LANGUAGES_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    languages: _containers.RepeatedCompositeFieldContainer[Language]
    model: str
    fingerprint: str
    def __init__(self, languages: _Optional[_Iterable[_Union[Language, _Mapping]]] = ..., model: _Optional[str] = ..., fingerprint: _Optional[str] = ...) -> None: ...

class Language(_message.Message):
    __slots__ = ("tag", "name", "trained", "recall", "test_clips")
    TAG_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    TRAINED_FIELD_NUMBER: _ClassVar[int]
    RECALL_FIELD_NUMBER: _ClassVar[int]
    TEST_CLIPS_FIELD_NUMBER: _ClassVar[int]
    tag: str
    name: str
    trained: bool
    recall: float
    test_clips: int
    def __init__(self, tag: _Optional[str] = ..., name: _Optional[str] = ..., trained: _Optional[bool] = ..., recall: _Optional[float] = ..., test_clips: _Optional[int] = ...) -> None: ...
