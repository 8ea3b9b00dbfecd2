"""What may be said of an account, on a page or the command line."""

from typing import Any

from django import forms
from django.contrib.auth.password_validation import password_validators_help_texts, validate_password

from edgephm.hub.accounts.models import Token, User


class AccountForm(forms.ModelForm):  # type: ignore[type-arg]  # generic only in its stubs
    """With no password, a new account can be used only through single sign-on, and an old one keeps its own."""

    new_password = forms.CharField(
        required=False,
        strip=False,
        max_length=1024,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text=password_validators_help_texts()[0],
    )

    class Meta:
        model = User
        fields = ("username", "role")
        widgets = {"username": forms.TextInput({"autocapitalize": "none", "autocomplete": "off"})}

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.fields["username"].disabled = bool(self.instance.pk)  # logbooks have it

    def clean_username(self) -> str:
        return User.normalize_username(self.cleaned_data["username"])

    def clean_new_password(self) -> str:
        password: str = self.cleaned_data["new_password"]
        if password:
            validate_password(password, User(username=self.cleaned_data.get("username", "")))
        return password

    def save(self, commit: bool = True) -> User:
        if password := self.cleaned_data["new_password"]:
            self.instance.set_password(password)
        elif not self.instance.pk:
            self.instance.set_unusable_password()
        saved: User = super().save(commit)
        return saved


class TokenForm(forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        model = Token
        fields = ("name",)
        help_texts = {"name": "What will use it, such as grafana."}
